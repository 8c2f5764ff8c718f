"""A manifest and its study as they may be published."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from panelist.dataset.manifest import Manifest
from panelist.publishing.names import distinct, file_names
from panelist.publishing.privacy.redaction import (
    NO_SERVER,
    SECRET_NAME,
    Redactor,
    is_path,
    is_public,
    last_part,
    mapped,
    strings,
    without_account,
)
from panelist.publishing.privacy.wording import WITHHELD, phrases_of, texts_of, without_wording
from panelist.questionnaire.instrument import Instrument

# They describe the author's machines and account, not the experiment.
_OPERATIONAL = (
    "server", "api_key_env", "headers", "requests_per_minute", "tokens_per_minute", "queued_tokens",
    "user", "safety_identifier", "metadata",
)  # fmt: skip
_PROMPTS = "prompts/"


class PublicStudy:
    """What may be said of a dataset's studies. Making one teaches `redactor` what is private.

    `models` gives each model's public name, and `withheld` the (variant, instrument) pairs whose
    prompts hold wording that stays out; a variant of None stands for all. The labels of the
    `unlabelled` stay out too, and `unscored` has the code to put for a `no_answer` option's.
    The prompts of the `recalling` waves may hold such wording, whatever their instrument.
    """

    def __init__(
        self,
        manifest: Manifest,
        redactor: Redactor,
        models: Collection[str],
        local: Collection[str],
        wording: bool,
    ) -> None:
        self._redactor, self._wording = redactor, wording
        self.withheld: set[tuple[str | None, str]] = set()
        self.unlabelled: set[tuple[str | None, str]] = set()
        self.unscored = {
            f"{one.name}\0{item.id}\0{one.options_of(item)[code]}": str(code)
            for one in manifest.instruments
            for item in one.items
            for code in one.no_answer_of(item)
        }
        self.recalling: set[str] = set()
        self._phrases: set[str] = set()
        self._names: dict[str, str] = {}
        self._files: dict[str, str] = {}
        origins = [manifest, *manifest.origins().values()]
        studies = [origin.study for origin in origins if origin.study]
        for origin in origins:
            redactor.learn([origin.source, [i.provenance for i in origin.instruments]])
        for study in studies:
            redactor.learn(study.get("models"))
        names = {*models, *(m["name"] for study in studies for m in study.get("models", ()))}
        paths = sorted(name for name in names if _is_private(name) or name in local)
        plain = sorted(names.difference(paths))
        self.models = {name: name for name in plain} | _distinct(paths, plain)
        self._names |= {path: self.models[path] for path in paths}
        for study in studies:
            self._files |= _moved_files(study)
        self._names |= self._files
        redactor.keep_names(self.models.values())
        for private, public in self._names.items():
            # A path as short as /model could be part of a sentence.
            is_long = is_path(private) and re.search(r"\w[/\\]+\w", private)
            if is_long or without_account(private) != private:
                redactor.substitute(private, public)
        if not wording:
            for origin in origins:
                self._note_withheld(origin)

    def _note_withheld(self, manifest: Manifest) -> None:
        forms: list[tuple[str | None, str, dict[str, Any]]] = [
            (None, one.name, one.model_dump()) for one in manifest.instruments
        ]
        for variant, ask in (manifest.study or {}).get("variants", {}).items():
            forms += [(variant, name, form) for name, form in ask.get("wording", {}).items()]
        for variant, name, form in forms:
            if not form.get("redistribute"):
                self.unlabelled.add((variant, name))
                if texts := texts_of(form):
                    self.withheld.add((variant, name))
                    self._phrases.update(*map(phrases_of, texts))
        # A wave can bring back an earlier one's pages, and print its options' labels.
        if not all(form.get("redistribute") for _, _, form in forms):
            study = manifest.study or {}
            later = list(study.get("waves", {}).items())[1:]
            has_memory = study.get("memory") != "none"
            self.recalling.update(n for n, wave in later if has_memory or wave.get("prompt"))
        # Two instruments may share items, and what one may publish is public.
        for _, _, form in forms:
            if form.get("redistribute"):
                self._phrases.difference_update(*(phrases_of(text) for _, text in strings(form)))

    @property
    def phrases(self) -> list[str]:
        """The wording to take out of other text, longest first."""
        return sorted(self._phrases, key=lambda text: (-len(text), text))

    def text(self, value: Any, *, strict: bool = False) -> Any:
        """Nested data without what is private or withheld."""
        phrases = self.phrases

        def unworded(text: str) -> str:
            text = self._names.get(text, text)
            if "{%" in text:
                for path, name in self._files.items():
                    text = text.replace(f'"{path}"', f'"{name}"').replace(f"'{path}'", f"'{name}'")
            for phrase in phrases:
                text = text.replace(phrase, WITHHELD)
            return text

        return self._redactor.data(mapped(value, unworded), strict=strict)

    def manifest(self, manifest: Manifest) -> Manifest:
        data = manifest.model_dump(mode="json", exclude={"members", "study", "instruments"})
        # An import's notes quote its table, also the columns that were not stored.
        data["source"].pop("notes", None)
        names = mapped(data["methods"], self._renamed)
        return Manifest.model_validate(
            self.text(data)
            | {
                "methods": {self.text(k): self.text(v, strict=True) for k, v in names.items()},
                "source": self.text(without_keys(data["source"]), strict=True),
                "instruments": [
                    self._form(i.model_dump(mode="json")) for i in manifest.instruments
                ],
                "study": manifest.study and self._study(manifest.study),
                "members": {self.text(k): self.manifest(v) for k, v in manifest.members.items()},
            }
        )

    def _renamed(self, text: str) -> str:
        for private, public in self.models.items():
            text = text.replace(private, public)
        return text

    def _form(self, form: Any) -> Any:
        """An instrument as written. Without its wording it is still a scoring key."""
        if isinstance(form, str):
            return last_part(form)
        if not isinstance(form, dict):
            return form
        form = {key.lower(): value for key, value in form.items()}
        form |= {
            k: last_part(form[k]) for k in ("items", "extends") if isinstance(form.get(k), str)
        }
        if not (self._wording or form.get("redistribute")):
            form = without_wording(form) | {"provenance": None}
        about = self.text(without_keys(form.pop("provenance", None)), strict=True)
        return self._redactor.data(form) | ({"provenance": about} if about else {})

    def _study(self, study: dict[str, Any]) -> dict[str, Any]:
        public = self.text(study)
        public["instruments"] = [self._form(form) for form in study.get("instruments", ())]
        for ask, own in zip(
            *(s.get("variants", {}).values() for s in (public, study)), strict=True
        ):
            ask["wording"] = {name: self._form(f) for name, f in own.get("wording", {}).items()}
            if is_path(ask.get("embedder") or ""):
                ask["embedder"] = last_part(ask["embedder"])
        audit = study.get("audit", {})
        if "alternate" in audit:
            public["audit"]["alternate"] = self._form(audit["alternate"])
        if audit.get("convergent"):
            public["audit"]["convergent"]["instrument"] = self._form(
                audit["convergent"]["instrument"]
            )
        if root := _prompt_folder(study):
            public["prompt_file"] = self.text(_PROMPTS + study["prompt_file"].removeprefix(root))
        if "description" in study:
            public["description"] = self.text(study["description"], strict=True)
        public["models"] = [self._model(model) for model in study.get("models", ())]
        return public

    def _model(self, model: dict[str, Any]) -> dict[str, Any]:
        public = self.text(without_keys(model))
        if "params" in public:
            public["params"] = self.text(public["params"], strict=True)
        return public


def without_keys(value: Any) -> Any:
    """Settings without keys, and with a stand-in for each private address."""
    if isinstance(value, list):
        return [without_keys(inner) for inner in value]
    if not isinstance(value, dict):
        return value
    kept = {
        key: without_keys(inner)
        for key, inner in value.items()
        if key not in _OPERATIONAL and not (SECRET_NAME.search(key) and isinstance(inner, str))
    }
    if urls := [url for _, url in strings(kept.get("base_url"))]:
        kept["base_url"] = urls[0] if is_public(urls[0]) else NO_SERVER
    return kept


def _is_private(model: str) -> bool:
    is_local = is_path(model) or ("/" in model and model.endswith(".gguf"))
    return is_local or without_account(model) != model


def _distinct(paths: list[str], taken: list[str]) -> dict[str, str]:
    """Each path's last part, numbered where two are the same."""
    return distinct({path: last_part(without_account(path)) or "model" for path in paths}, taken)


def _moved_files(study: dict[str, Any]) -> dict[str, str]:
    """New names for the files that a study names by a path that leads out of its folder."""
    names = [name for name in study.get("files", ()) if is_path(name)]
    root = _prompt_folder(study)
    moved = {n: _PROMPTS + n.removeprefix(root) for n in names if root and n.startswith(root)}
    others = _distinct([name for name in names if name not in moved], [])
    return moved | {name: f"included/{short}" for name, short in others.items()}


def _prompt_folder(study: dict[str, Any]) -> str | None:
    """`prompt_file` makes names at run time, so those under its fixed beginning move as one."""
    fixed = re.match(r"[^{]*[/\\]", study.get("prompt_file") or "")
    return fixed[0] if fixed and is_path(fixed[0]) else None


def study_files(manifest: Manifest) -> Iterator[tuple[str, Manifest]]:
    """Each study behind a dataset, under the name of its file in a release."""
    runs = {label: origin for label, origin in manifest.origins().items() if origin.study}
    for label, name in file_names(runs).items():
        yield f"study-{name}.yaml" if manifest.members else "study.yaml", runs[label]


def has_wording(instrument: Instrument) -> bool:
    return any(item.text for item in instrument.items)
