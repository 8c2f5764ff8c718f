"""A fast loopback server for the run benchmarks. It is not a model.

It answers any request with prepared replies of 42 scores and sentences, or of one where the prompt
is short, or of just the items shown in the survey with flow. It echoes items that are to be
reworded. `--replies FILE` serves the `content` column of a Parquet file, such as PhDGPT's replies.
"""

import argparse
import asyncio
import contextlib
import functools
import itertools
import json
import random
import re
import subprocess
import sys
import time
from collections import deque

WORDS = (
    "I felt found was rather calm tense during the week because my work exams research deadlines "
    "kept me busy but managed to stay focused and rest when needed although at times it seemed hard"
)


def sentence(draw):
    return " ".join(draw.choices(WORDS.split(), k=draw.randint(12, 24))).capitalize() + "."


def response(status, body, headers=""):
    content = json.dumps(body).encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: application/json\r\n{headers}"
    return f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content


def completion(text, input_tokens):
    message = {"role": "assistant", "content": text}
    usage = {"prompt_tokens": input_tokens, "completion_tokens": len(text) // 4}
    usage["total_tokens"] = sum(usage.values())
    return response(
        "200 OK",
        {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": "loopback",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": usage,
        },
    )


def reworded(body):
    listed = json.loads(body)["messages"][-1]["content"].rpartition("\n\n")[2]
    texts = (line.split(": ", 1) for line in listed.splitlines())
    return completion(json.dumps({key: f"Lately: {text}" for key, text in texts}), 400)


async def serve(options):
    draw = random.Random(1)
    if options.replies:
        import polars as pl

        table = pl.read_parquet(options.replies)
        texts = table.filter(~pl.col("rejected"))["content"].to_list()
    else:
        texts = [
            "\n".join(f"Q{item}: {draw.randint(1, 4)}: {sentence(draw)}" for item in range(1, 43))
            for _ in range(5000)
        ]
    batteries = itertools.cycle([completion(text, 900) for text in texts])
    singles = {
        b"%d" % item: itertools.cycle(
            [
                completion(f"Q{item}: {draw.randint(1, 4)}: {sentence(draw)}", 250)
                for _ in range(200)
            ]
        )
        for item in range(1, 43)
    }
    lines = [f"{draw.randint(1, 4)}: {sentence(draw)}" for _ in range(1000)]

    @functools.cache
    def pages(items):
        texts = ("\n".join(f"Q{int(n)}: {draw.choice(lines)}" for n in items) for _ in range(200))
        return itertools.cycle([completion(text, 900) for text in texts])

    hint = "Retry-After: 1\r\n" if options.retry_after else ""
    refusal = response("429 Too Many Requests", {"error": {"code": "rate_limit_exceeded"}}, hint)
    loop, recent = asyncio.get_running_loop(), deque()

    class Connection(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport, self.buffer = transport, b""

        def data_received(self, data):
            self.buffer += data
            head, gap, body = self.buffer.partition(b"\r\n\r\n")
            length = re.search(rb"(?i)content-length: *(\d+)", head)
            if not gap or len(body) < (int(length[1]) if length else 0):
                return
            self.buffer, now = b"", time.monotonic()
            if options.limit:
                while recent and recent[0] <= now - 1:
                    recent.popleft()
                if len(recent) >= options.limit:
                    self.transport.write(refusal)
                    return
                recent.append(now)
            item = len(body) < 2000 and re.search(rb"\\nQ(\d+): ", body)
            source = singles[item[1]] if item else batteries
            if b"loopback-flow" in body:
                source = pages(tuple(re.findall(rb"\\nQ(\d+): ", body.rpartition(b'"role"')[2])))
            reply = reworded(body) if b'"Reword these' in body[:200] else next(source)
            loop.call_later(options.latency, self.transport.write, reply)

    server = await loop.create_server(Connection, "127.0.0.1", 0, backlog=4096)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    # It ends with the process that started it.
    await loop.run_in_executor(None, sys.stdin.read)


@contextlib.contextmanager
def running(*arguments):
    """Start the server in its own process, and give its address."""
    command = [sys.executable, __file__, *map(str, arguments)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        yield server.stdout.readline().strip()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0.05)
    parser.add_argument("--limit", type=int, help="requests in any one second")
    parser.add_argument("--retry-after", action="store_true")
    parser.add_argument("--replies")
    asyncio.run(serve(parser.parse_args()))
