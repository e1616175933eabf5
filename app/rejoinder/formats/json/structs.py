"""The Structs that msgspec checks a record against.

A Struct finds a key only as it is spelt. So where it could miss what the general path finds, it refuses all keys but
those that are known to do no harm.
"""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from rejoinder.formats.generation import NoFastPath
from rejoinder.formats.json_keys import Steps, folded

_NEEDS_ESCAPING = re.compile(r'["\\\x00-\x1f]')


class Doubt(NamedTuple):
    """A path that a record may hold under other keys than those that are read."""

    path: str  # as the source has it
    text: str  # folded
    keys: Steps
    takes_members: bool

    def leads_through(self, keys: Steps) -> bool:
        return self.text.startswith(folded(keys) + ".")

    def may_be(self, keys: Steps) -> bool:
        text = folded(keys)
        return text == self.text or keys == (self.path,) or (self.takes_members and text.startswith(self.text + "."))


@dataclass
class Leaf:
    annotation: Any
    default: Any = msgspec.NODEFAULT


@dataclass
class Object:
    """The fields that are wanted from a JSON object, by name."""

    members: dict[str, "Leaf | Object"] = field(default_factory=dict)
    is_optional: bool = False
    is_closed: bool = False  # it refuses other keys

    def want(self, keys: Sequence[str], leaf: Leaf) -> str:
        """Returns the chain of attributes that leads to it in the Struct."""
        member = self.members.setdefault(keys[0], Object() if keys[1:] else leaf)
        if isinstance(member, Object) != bool(keys[1:]) or (not keys[1:] and member != leaf):
            raise NoFastPath
        chain = f".f{list(self.members).index(keys[0])}"
        return chain + member.want(keys[1:], leaf) if isinstance(member, Object) else chain

    def close(self, doubts: Sequence[Doubt], others: dict[Steps, list[str]], taken: Container[str], at: Steps) -> None:
        """Lets in only those of the `others` that cannot hold a doubtful path. The `taken` paths are attributes'."""
        self.is_closed = True
        for key in others.get(at, ()):
            keys = (*at, key)
            if key not in self.members and not _NEEDS_ESCAPING.search(key) and not any(d.may_be(keys) for d in doubts):
                is_on_the_way = any(doubt.leads_through(keys) for doubt in doubts)
                self.members[key] = Object(is_optional=True) if is_on_the_way else Leaf(msgspec.Raw, msgspec.UNSET)
        for key, member in self.members.items():
            keys = (*at, key)
            beyond = [doubt for doubt in doubts if doubt.leads_through(keys)]
            for doubt in (doubt for doubt in doubts if doubt.may_be(keys) and doubt.keys != keys):
                if doubt.takes_members or ".".join(keys) not in taken or ".".join(keys) == doubt.path:
                    raise NoFastPath
            if beyond and isinstance(member, Leaf):
                raise NoFastPath
            if beyond and isinstance(member, Object):
                member.close(beyond, others, taken, keys)

    def struct(self, **options: Any) -> Any:
        fields: list[Any] = [(f"f{n}", *_declared(member)) for n, member in enumerate(self.members.values())]
        names = {f"f{n}": name for n, name in enumerate(self.members)}
        options["forbid_unknown_fields"] = self.is_closed
        try:
            return msgspec.defstruct("Fields", fields, rename=names, kw_only=True, gc=False, **options)
        except ValueError:  # a name that would need escaping in JSON
            raise NoFastPath from None


def _declared(member: Leaf | Object) -> tuple[Any, ...]:
    if isinstance(member, Leaf):
        return member.annotation, member.default
    return (member.struct() | str | None, None) if member.is_optional else (member.struct(),)


def keys_on_the_way(value: Any, doubts: Sequence[Doubt], at: Steps = ()) -> Iterator[Steps]:
    """The keys of a record in all objects that `close` closes."""
    for key, item in value.items() if doubts and isinstance(value, dict) else ():
        yield (keys := (*at, key))
        yield from keys_on_the_way(item, [doubt for doubt in doubts if doubt.leads_through(keys)], keys)
