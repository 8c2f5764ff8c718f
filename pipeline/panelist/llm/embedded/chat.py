"""Messages to tokens and back, through the model's own chat template and tokenizer."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from panelist.design.prompts.request import Message
from panelist.errors import InputError
from panelist.llm.base import Fault
from panelist.llm.embedded.checkpoint import read_json
from panelist.llm.embedded.decoder import Tokens
from panelist.llm.embedded.files import open_tokenizer

# A Unicode noncharacter: text is tokenised apart on either side of it.
_BREAK = "\ufdd0"
# Some templates print the date. A prompt must not change from day to day; this is Llama 3's own.
_TODAY = datetime(2024, 7, 26)


class Chat:
    def __init__(self, folder: Path) -> None:
        config = read_json(folder / "tokenizer_config.json")
        self._tokenizer = open_tokenizer(folder / "tokenizer.json")
        names = {
            key: token["content"] if isinstance(token, dict) else token
            for key, token in config.items()
            if key.endswith("_token") and isinstance(token, str | dict)
        }
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        helpers = {"raise_exception": _refuse, "strftime_now": lambda form: _TODAY.strftime(form)}
        try:
            self._template = sandbox.from_string(_template(folder, config), names | helpers)
        except TemplateError as error:
            raise InputError(f"its chat template cannot be read: {error}") from None
        controls = [
            re.escape(token.content)
            for token in self._tokenizer.added_tokens.values()
            if token.special or token.control
        ]
        self._controls = re.compile("|".join(controls) or "(?!)")
        self.vocabulary: int = self._tokenizer.get_vocab_size()
        self.stops = {self._tokenizer.token_to_id(names.get("eos_token", ""))}
        for name in ("config.json", "generation_config.json"):
            stated = read_json(folder / name).get("eos_token_id")
            self.stops.update(stated if isinstance(stated, list) else [stated])

    def prompt(self, messages: Sequence[Message]) -> str:
        """The conversation up to where the model's next turn begins."""
        turns = [{"role": role, "content": self.literal(content)} for role, content in messages]
        try:
            return self._template.render(
                messages=turns, add_generation_prompt=True, enable_thinking=False
            )
        except (TemplateError, TypeError) as error:
            raise Fault("fatal", f"The model's chat template failed: {error}") from None

    @cached_property
    def gap(self) -> str:
        """The space, if any, that the template puts before the model's own words."""
        asked = [Message("user", "Hello")]
        whole = self.prompt([*asked, Message("assistant", _BREAK), *asked])
        gap = whole.partition(_BREAK)[0].removeprefix(self.prompt(asked))
        return gap if gap.isspace() else ""

    def literal(self, text: str) -> str:
        """Keep text that spells a control token, such as <|im_end|>, from becoming one."""
        return self._controls.sub(lambda found: found[0][0] + _BREAK + found[0][1:], text)

    def encode(self, text: str) -> Tokens:
        return tuple(
            token
            for part in text.split(_BREAK)
            for token in self._tokenizer.encode(
                part, add_special_tokens=False, padding=None, truncation=None
            ).ids
        )

    def decode(self, tokens: Sequence[int], after: Tokens = ()) -> str:
        """`after` is what precedes the tokens: some decoders drop a text's first space."""
        before = self._tokenizer.decode(after)
        return self._tokenizer.decode([*after, *tokens])[len(before) :]


def _template(folder: Path, config: dict[str, Any]) -> str:
    if (file := folder / "chat_template.jinja").is_file():
        return file.read_text(encoding="utf-8")
    template = config.get("chat_template")
    if isinstance(template, list):
        template = {entry["name"]: entry["template"] for entry in template}.get("default")
    if not template:
        raise InputError("it has no chat template.", "Name its instruction-tuned version.")
    return template


def _refuse(message: str) -> NoReturn:
    raise Fault("rejected", f"The model's chat template refuses this prompt: {message}")
