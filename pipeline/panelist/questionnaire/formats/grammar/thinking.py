"""Setting a model's thinking aside, since drafts of answers stand in it."""

import re

import orjson

_BLOCK = re.compile(
    r"<(think|thinking|thought|reasoning)>.*?(?:</\1>|\Z)|\[THINK\].*?(?:\[/THINK\]|\Z)",
    re.DOTALL | re.IGNORECASE,
)
_BLOCK_ENDS = re.compile(r"</(?:think|thinking|thought|reasoning)>", re.IGNORECASE)

_NAME = (
    r"(?:[a-z]{1,12}[:_])?(?:think(?:ing)?|thoughts?|reasoning|analysis|scratch_?pad|reflection"
    r"|monologue|draft)(?:_process)?"
)
_OPENS = (
    rf"<\|channel\|?>(?!final)|[<◁\[]\|?(?!end_)(?:begin_of_)?{_NAME}\|?[>▷\]]"
    r"|\Aanalysis(?=(?-i:[A-Z]))|\AThinking\.\.\.\n|\AHere is my thought process:"
)
_CLOSES = (
    rf"<\|channel\|>final(?: ?<\|constrain\|>\w{{1,12}})?|<channel\|>|assistantfinal"
    rf"|[<◁\[]\|?(?:/|end_(?:of_)?){_NAME}\|?[>▷\]]|\.\.\.done thinking\.|Here is my response:"
)
_CHANNEL = re.compile(rf"(?:{_OPENS}).*?(?:{_CLOSES}|\Z)", re.DOTALL | re.IGNORECASE)
_CHANNEL_ENDS = re.compile(rf"(?!Here)(?:{_CLOSES})", re.IGNORECASE)
_FENCED = re.compile(rf"```{_NAME}\n.*?(?:```|\Z)", re.DOTALL | re.IGNORECASE)
_CONTROL = re.compile(
    r"<\|start\|>assistant|<[|｜][^<>\s]{1,30}[|｜]>|</?s>\s*+\Z|</s>|<(?:eos|end_of_turn|turn\|)>"
)
_MARKED_STARTS = ("analysis", "Thinking...", "Here is my thought", "assistantfinal")


def without_blocks(text: str) -> str:
    """A text without its `<think>` blocks.

    The id of a conversation's next turn is made from this, so it must stay as it is.
    """
    if "<" not in text and not ("[" in text and "[THINK]" in text):
        return text
    # Some templates open the block in the prompt, so only its end is in the reply.
    return _BLOCK_ENDS.split(_BLOCK.sub("", text))[-1]


def without_thinking(text: str) -> str:
    """A text without thinking in any family's marks, and without control tokens."""
    text = without_blocks(text)
    if "`" in text:
        text = _FENCED.sub("", text)
    if (
        "<" in text
        or ("[" in text and "[/" in text)
        or "◁" in text
        or text.startswith(_MARKED_STARTS)
    ):
        text = _CONTROL.sub("", _CHANNEL_ENDS.split(_CHANNEL.sub("", text))[-1])
    return text


def misplaced_reply(envelope: str | None, items: int) -> str | None:
    """The reply that a server filed as reasoning, because the model wrote no end of thinking.

    Real thinking has prose around its answers. This has a line an item, or is one JSON object.
    """
    try:
        message = orjson.loads(envelope or "")["choices"][0]["message"]
        text: str = (message.get("reasoning_content") or message["reasoning"]).strip()
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    if text.startswith("{") and text.endswith("}"):
        return text
    lines = [line for line in text.split("\n") if line.strip()]
    answers = all(re.match(r"\W{0,4}(?:[\w.-]{1,40}\W{1,4})?\d", line) for line in lines)
    return text if answers and len(lines) == items else None
