"""Puts nodes in order, and reads preconditions."""

from collections.abc import Iterator, Mapping

from rejoinder.expressions.conversions import common_type
from rejoinder.expressions.tree import Binder, Path
from rejoinder.model import document
from rejoinder.model.document import Entries, Items, Scalar
from rejoinder.model.problems import AlreadyReported, Mistake, Problems, nearest
from rejoinder.model.types import Type
from rejoinder.notations.rules.patterns.graph import Formula, Node, Port, Precondition


def _written_ports(written: document.Node | None) -> Iterator[Scalar]:
    if isinstance(written, Scalar):
        yield written
    elif written is not None:
        for part in written.values() if isinstance(written, Entries) else written:
            yield from _written_ports(part)


def _awaited_ports(node: document.Node) -> Iterator[Scalar]:
    for key, written in node.items() if isinstance(node, Entries) else ():
        yield from _written_ports(written) if key in ("after", "start", "stop", "pause", "resume") else ()


def in_order(nodes: Mapping[Scalar, document.Node], problems: Problems) -> list[Scalar]:
    """The nodes with ancestors first, and otherwise as written. Those in or after a cycle come last."""
    before = {
        name: {port if port in nodes else port.rpartition(".")[0]: port for port in _awaited_ports(node)}
        for name, node in nodes.items()
    }
    left, ordered = dict.fromkeys(nodes), []
    while (ready := next((name for name in left if not left.keys() & before[name]), None)) is not None:
        ordered.append(ready)
        del left[ready]
    if left:
        walk = [next(iter(left))]
        while walk[-1] not in walk[:-1]:
            walk.append(next(name for name in left if name in before[walk[-1]]))
        cycle = " after ".join(walk[walk.index(walk[-1]) :])
        problems.error(f"the nodes form a cycle: {cycle}", before[walk[-2]][walk[-1]].place)
    return [*ordered, *left]


def find_port(written: document.Node, nodes: Mapping[str, Node]) -> Port:
    if not isinstance(written, Scalar):
        raise Mistake("expected a node or a port here", written.place)
    name, _, port = (written.text, "", "") if written in nodes or "." not in written else written.rpartition(".")
    if name not in nodes:
        raise Mistake(f"there is no node `{name}`", written.place, nearest(name, nodes))
    node = nodes[name]
    if node.broken:
        raise AlreadyReported
    if not node.ports:
        raise Mistake(f"the signal `{name}` has no ports", written.place, "name the node that it comes after")
    if port and port not in node.ports:
        raise Mistake(f"the {node.kind} `{name}` has no port `{port}`", written.place, nearest(port, node.ports))
    return node.ports[port or next(iter(node.ports))]


def read_precondition(written: document.Node, nodes: Mapping[str, Node]) -> Precondition:
    ports: list[Port] = []

    def formula(part: document.Node) -> Formula:
        if isinstance(part, Items):
            raise Mistake("say how these go together", part.place, "write {all: […]}, {any: […]} or {one: […]}")
        if isinstance(part, Scalar):
            ports.append(find_port(part, nodes))
            return ports[-1]
        if len(part) != 1:
            raise Mistake("a precondition has exactly one of `all`, `any` and `one`", part.place)
        [(word, parts)] = part.items()
        if word not in ("all", "any", "one"):
            raise Mistake(f"unknown key `{word}`", word.place, nearest(word, ("all", "any", "one")))
        if not isinstance(parts, Items) or not parts:
            raise Mistake(f"`{word}` takes a list of ports", parts.place)
        return word.text, [formula(inner) for inner in parts]

    whole, distinct = formula(written), list(dict.fromkeys(ports))
    return Precondition(whole, distinct, _cause([port.node.binder for port in distinct]))


def _cause(binders: list[Binder]) -> Binder:
    kinds = {binder.event_type for binder in binders}
    same = kinds.pop() if len(kinds) == 1 else None
    return Binder(same.name if same else "cause", united([binder.fields for binder in binders]), same)


def united(alternatives: list[dict[Path, Type]]) -> dict[Path, Type]:
    """The fields of any of them, less those that are held in unlike ways."""
    found: dict[Path, Type | None] = {}
    for path, kind in (entry for fields in alternatives for entry in fields.items()):
        other = found.setdefault(path, kind)
        kinds = {kind.kind, other.kind if other else ""} - {"null"}
        alike = len(kinds) < 2 or kinds in ({"int", "long"}, {"float", "double"})
        found[path] = common_type(other, kind) if other and alike else None
    return {path: kind for path, kind in found.items() if kind}
