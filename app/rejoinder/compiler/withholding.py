"""Takes the secrets out of an application's files. What is left compiles to the same plan."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from rejoinder.compiler.rewriting import Edit, Replacement, WrittenYaml
from rejoinder.model.files import Files
from rejoinder.model.secrets import WITHHELD, Keys, is_secret, withheld

_MAY_HAVE_SECRETS = re.compile(r"webhook|email|command|token|\\[xuU\r\n]")  # a key can be spelt with escapes
_SWITCHED_OFF = re.compile(r"\b(webhook|email|command):")  # a sink that was made a comment
_PARAMETER = re.compile(r"\$(\w+|`[^`]+`)")
_TELLING_WORD = re.compile(r"(?=[\w-]*[\d.])[\w.-]{8,}")  # such as a host or a key, but not `services`
_SHORTEST_TELLING = 8
_WITHHELD_PARAMETER = f"{{type: string, default: '{WITHHELD}'}}"


def is_yaml(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml"))


def without_secrets(files: Files) -> Files:
    """Doing it again changes nothing."""
    if not _may_have_secrets(files.texts):
        return files
    secrets = _Secrets(files.texts)
    texts = {path: secrets.taken_from(written) for path, written in secrets.files.items()}
    params = files.params and secrets.taken_from_params(WrittenYaml(files.params))
    return replace(files.edited(texts), params=params)


def secret_params(texts: Mapping[str, str]) -> set[str]:
    return _Secrets(texts).params if _may_have_secrets(texts) else set()


def _may_have_secrets(texts: Mapping[str, str]) -> bool:
    """A glance, which spares most applications a second parse."""
    return any(_MAY_HAVE_SECRETS.search(text) for path, text in texts.items() if is_yaml(path))


@lru_cache(64)  # most files are the same from one version to the next
def _read(text: str) -> WrittenYaml:
    return WrittenYaml(text)


class _Secrets:
    """`params` are the parameters that only secret values read. One that a rule may read is part of the rules."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.files = {path: _read(text) for path, text in texts.items() if is_yaml(path)}
        uses = [use for written in self.files.values() for use in written.uses()]
        secret = [(written_at, text) for keys, written_at, text in uses if _withheld_at(keys, text) is not None]
        self._anchored = {written_at for written_at, _ in secret if written_at[-1:] == ("description",)}
        self._telling = _telling_parts([text for _, text in secret])
        self._sections = {keys[0] for keys, _, _ in uses if is_secret(keys)}
        self.params = _secret_params(uses, secret)
        self.params -= _named_by_rules(uses, [text for path, text in texts.items() if not is_yaml(path)])

    def taken_from(self, written: WrittenYaml) -> str:
        sections = {*self._sections, *(["params"] if self.params else [])}
        declarations: dict[Keys, str] = {("params", name): _WITHHELD_PARAMETER for name in self.params}
        return self._edited(written, Replacement(self._change, declarations), sections)

    def taken_from_params(self, written: WrittenYaml) -> str:
        values: dict[Keys, str] = {(name,): f"'{WITHHELD}'" for name in self.params}
        return self._edited(written, Replacement(lambda *_: None, values), set(self.params))

    def _change(self, keys: Keys, text: str) -> str | None:
        return WITHHELD if keys in self._anchored else _withheld_at(keys, text)

    def _edited(self, written: WrittenYaml, change: Replacement, sections: set[str | int]) -> str:
        edits = list(written.edits(change))
        comments = {comment: written.text[comment.start : comment.end] for comment in written.comments()}
        if any("sinks" in comment.sections and _SWITCHED_OFF.search(text) for comment, text in comments.items()):
            sections = sections | {"sinks"}
        for comment, text in comments.items():
            if sections.intersection(comment.sections) or any(word in text for word in self._telling):
                edits.append(Edit(comment.start, comment.end, ""))
        return written.edited(edits)


def _telling_parts(secrets: list[str]) -> set[str]:
    whole = {text.strip() for text in secrets if len(text.strip()) >= _SHORTEST_TELLING}
    return whole | {word for text in secrets for word in _TELLING_WORD.findall(text)}


def _secret_params(uses: list[tuple[Keys, Keys, str]], secret: list[tuple[Keys, str]]) -> set[str]:
    read = {name for _, text in secret if text.startswith("=") for name in _parameters_in(text)}
    anchoring = {str(written_at[1]) for written_at, _ in secret if written_at[:1] == ("params",)}
    withheld_before = {str(keys[1]) for keys, _, text in uses if keys[:1] == ("params",) and text == WITHHELD}
    return read | anchoring | withheld_before


def _withheld_at(keys: Keys, text: str) -> str | None:
    """A stand-in is written afresh too, so that files do not differ by how their secrets were spelt."""
    kept = withheld(text) if is_secret(keys) else text
    return kept if kept != text or (is_secret(keys) and WITHHELD in kept) else None


def _parameters_in(text: str) -> list[str]:
    return [name.strip("`") for name in _PARAMETER.findall(text)]


def _named_by_rules(uses: list[tuple[Keys, Keys, str]], other_texts: list[str]) -> set[str]:
    """A parameter is also read without `$`, by an attribute or an input that has its name."""
    names = {word for text in other_texts for word in (*re.findall(r"\w+", text), *_parameters_in(text))}
    for keys, _, text in uses:
        if not is_secret(keys) and keys[-1:] != ("description",):
            names.update(_parameters_in(text))
            if keys[:1] != ("params",):
                names.update(str(name) for key, name in pairwise(keys) if key in ("fields", "inputs"))
    return names
