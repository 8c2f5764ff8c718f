"""The PhDGPT job as researchers script it: `python scripts.py sdk|aiohttp URL CALLS IN_FLIGHT OUT`.

`sdk` is the openai SDK as installed, with a semaphore. `aiohttp` is the floor: bare requests. Both
parse with Pydantic and write Parquet; neither keeps raw replies or can resume.
"""

import asyncio
import json
import re
import sys

import polars as pl
from pydantic import BaseModel, Field, TypeAdapter

LINE = re.compile(r"^Q(\d+): *(\d): *(.*)$", re.MULTILINE)
ITEMS = "\n".join(
    f"Q{n}: I found that this statement about my week was true of me" for n in range(1, 43)
)


class Answer(BaseModel):
    item: int
    score: int = Field(ge=1, le=4)
    explanation: str


ANSWERS = TypeAdapter(list[Answer])


async def main(kind, url, calls, in_flight, out):
    gate, rows = asyncio.Semaphore(int(in_flight)), []
    if kind == "sdk":
        from openai import AsyncOpenAI

        client = AsyncOpenAI(base_url=url, api_key="none")

        async def ask(messages):
            reply = await client.chat.completions.create(model="loopback", messages=messages)
            return reply.choices[0].message.content
    else:
        import aiohttp

        client = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

        async def ask(messages):
            body = {"model": "loopback", "messages": messages}
            async with client.post(f"{url}/chat/completions", json=body) as reply:
                return json.loads(await reply.read())["choices"][0]["message"]["content"]

    async def one(call):
        messages = [
            {"role": "system", "content": f"You are the persona of cell {call % 60}."},
            {"role": "user", "content": ITEMS},
        ]
        async with gate:
            text = await ask(messages)
        found = [{"item": i, "score": s, "explanation": e} for i, s, e in LINE.findall(text)]
        rows.extend((call, a.item, a.score, a.explanation) for a in ANSWERS.validate_python(found))

    await asyncio.gather(*map(one, range(int(calls))))
    await client.close()
    pl.DataFrame(rows, ["call", "item", "score", "explanation"], orient="row").write_parquet(out)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
