"""Checks correlation sets, and works out each event type's keys."""

from dataclasses import dataclass, field, replace

from rejoinder.expressions.conversions import as_key, as_text, common_type, convert, describe
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.tree import Binder, Expr, apply, each, local
from rejoinder.expressions.values import read_count, read_duration, read_expression
from rejoinder.kernel.order import NEVER
from rejoinder.model.declarations import BandDeclaration, CorrelationDeclaration
from rejoinder.model.document import Entries, Items, Node, Scalar
from rejoinder.model.problems import AlreadyReported, Mistake, Place, nearest
from rejoinder.model.types import ID, EventType
from rejoinder.notations.rules.knowledge import Canonical, read_knowledge
from rejoinder.notations.rules.operators.sessions import Lifetime
from rejoinder.planner.operators import EACH, KEY, ONE, Route
from rejoinder.sections.context import Context, Declarations


@dataclass(frozen=True)
class BandKey:
    """One key of an event in one band. With `each`, its one part is a list of keys."""

    band: int
    parts: tuple[Expr, ...]
    each: bool = False
    place: Place = field(default=Place(""), compare=False)


@dataclass
class CorrelatedType:
    """An event type in a set."""

    event: Binder
    links: list[BandKey] = field(default_factory=list)
    partition: Expr | None = None


@dataclass(eq=False)
class Correlation:
    name: str
    members: dict[EventType, CorrelatedType]
    lifetime: Lifetime
    bridged: bool  # whether a session can have several keys, and so sessions can merge
    place: Place

    def route(self, kind: EventType) -> Route:
        member = self.members[kind]
        if self.bridged:
            return Route(KEY, (member.partition,)) if member.partition else Route(ONE)
        return Route(EACH if member.links[0].each else KEY, member.links[0].parts)

    def family(self, parent: EventType, place: Place) -> list[EventType]:
        """The type and its subtypes, as far as they are in the set. Raises Mistake if none is."""
        if found := [kind for kind in self.members if kind.is_a(parent)]:
            return found
        raise Mistake(f"{parent.name} is not in the correlation set {self.name}", place, "add it to a band of the set")


class Correlations(Declarations[Correlation]):
    def __init__(self) -> None:
        super().__init__("correlation set")


def find_correlation(context: Context, name: Scalar) -> Correlation:
    """For one that is missing or broken, a stand-in that takes any event, so that its patterns are still checked."""
    with context.problems.part():
        return context.of(Correlations).find(name)
    members = {kind: CorrelatedType(Binder.of_event(kind)) for kind in (context.types.root, *context.types)}
    return Correlation(name.text, members, Lifetime(NEVER, {context.types.root.name: 1}), False, name.place)


def declare_correlations(context: Context) -> None:
    application, knowledge = context.application, Declarations[Canonical]("knowledge")
    knowledge.broken |= {*application.knowledge, *application.knowledge.broken}
    for name, known in application.knowledge.items():
        with context.problems.part():
            knowledge[name] = read_knowledge(name, known, context)
    context.of(Correlations).broken |= {*application.correlations, *application.correlations.broken}
    for name, declared in application.correlations.items():
        with context.problems.part():
            context.of(Correlations)[name.text] = _correlation(context, name, declared, knowledge)


def _correlation(
    context: Context, name: Scalar, declared: CorrelationDeclaration, knowledge: Declarations[Canonical]
) -> Correlation:
    problems, failures = context.problems, context.problems.failures
    bands = _bands(context, declared, (name,))
    members: dict[EventType, CorrelatedType] = {}
    for number, band in enumerate(bands):
        with problems.part():
            _add_band(context, members, number, band, knowledge.find(band.knowledge) if band.knowledge else None)
    expire, linger, scope = NEVER, 0, Scope(context)
    with problems.part():
        expire = NEVER if declared.expire == "never" else read_duration(declared.expire, scope, "expire")
    with problems.part():
        linger = read_duration(declared.linger, scope, "linger") if declared.linger else 0
    if declared.linger is not None and not declared.complete:
        problems.error("`linger` needs `complete`", declared.given["linger"])
    if problems.failures > failures:
        raise AlreadyReported
    bridged = len(bands) > 1 or any(band.references for band in bands) or declared.partition_by is not None
    correlation = Correlation(name.text, members, Lifetime(expire), bridged, name.place)
    complete = {}
    for written, least in declared.complete.items():
        with problems.part():
            kind = context.types.find(written, written.place)
            correlation.family(kind, written.place)
            complete[kind.name] = read_count(least, scope, "complete")
    correlation.lifetime = Lifetime(expire, complete, linger)
    if declared.partition_by:
        with problems.part():
            _partition(members, declared.partition_by)
    return correlation


def _bands(context: Context, declared: CorrelationDeclaration, within: tuple[Scalar, ...]) -> list[BandDeclaration]:
    if (declared.match is None) == (declared.bands is None) or declared.bands == []:
        raise Mistake("a correlation set needs either `match` or `bands`", declared.place)
    if declared.bands is None:
        return [BandDeclaration.model_construct(match=declared.match, knowledge=declared.knowledge)]
    if declared.knowledge:
        raise Mistake("with `bands`, `knowledge` belongs to a band", declared.given["knowledge"])
    bands: list[BandDeclaration] = []
    for band in declared.bands:
        _check_band(band, within)
        other = band.set and context.application.correlations.find(band.set)
        found = _bands(context, other, (*within, band.set)) if other and band.set else [band]
        bands += [
            new
            for new in found
            if not any(new.match is old.match and new.references is old.references for old in bands)
        ]
    return bands


def _check_band(band: BandDeclaration, within: tuple[Scalar, ...]) -> None:
    if len([part for part in (band.match, band.references, band.set) if part]) != 1:
        raise Mistake("a band needs exactly one of `match`, `references` and `set`", band.place)
    if band.knowledge and not band.match:
        raise Mistake("`knowledge` goes with `match`", band.knowledge.place)
    if band.set and band.set in within:
        raise Mistake(f"the correlation set {band.set} includes itself", band.set.place)


def _listed_types(context: Context, band: BandDeclaration) -> dict[EventType, Node]:
    listed: dict[EventType, Node] = {}
    for name, written in (band.match or band.references or {}).items():
        with context.problems.part():
            listed[context.types.find(name, name.place)] = written
    return listed


def _add_band(
    context: Context,
    members: dict[EventType, CorrelatedType],
    number: int,
    band: BandDeclaration,
    canonical: Canonical | None,
) -> None:
    listed = _listed_types(context, band)
    links: dict[EventType, BandKey] = {}
    for kind in context.types:
        if (nearest_listed := next((ancestor for ancestor in kind.lineage() if ancestor in listed), None)) is None:
            continue
        member, written = members.setdefault(kind, CorrelatedType(Binder.of_event(kind))), listed[nearest_listed]
        with context.problems.part():
            scope = Scope.of_event(context, member.event, objects=False)
            if not (band.references and isinstance(written, Scalar) and written.value is None):
                links[kind] = _link(number, written, scope)
    if band.references:
        links = {kind: replace(link, parts=(_reference(link),)) for kind, link in links.items()}
    for kind, link in _in_common_types(links, canonical).items():
        members[kind].links.append(link)
    for kind, member in members.items():
        if band.references and any(ancestor in listed for ancestor in kind.lineage()):
            member.links.append(BandKey(number, (member.event.read(ID),)))


def _link(band: int, written: Node, scope: Scope) -> BandKey:
    is_each = isinstance(written, Entries)
    if isinstance(written, Entries):
        if list(written) != ["each"]:
            raise Mistake("a key is an expression, a list of them, or {each: list}", written.place)
        written = written[Scalar("each")]
    parts = []
    for text in written if isinstance(written, Items) and not is_each else [written]:
        if not isinstance(text, Scalar) or text.value is None:
            raise Mistake("expected an attribute or an expression here", text.place)
        parts.append(part := read_expression(text, scope))
        if any(inner.op == "now" for inner in part.walk()):
            raise Mistake("a key cannot depend on `now()`", text.place, "`time()` is the event's time")
        if is_each != (part.type.kind == "list"):
            cause = "`each` needs a list" if is_each else "a list cannot be a key"
            hint = "" if is_each else f"{{each: {text}}} hands the event to each element's session"
            raise Mistake(cause, text.place, hint)
    return BandKey(band, tuple(parts), is_each, written.place)


def _reference(link: BandKey) -> Expr:
    if len(link.parts) != 1 or not (link.each or link.parts[0].type.is_scalar):
        raise Mistake("a reference is one id", link.place)
    if not link.each:
        return as_text(link.parts[0])
    element = local(link.parts[0].type.item)
    return each(element, as_text(element), link.parts[0])


def _in_common_types(links: dict[EventType, BandKey], canonical: Canonical | None) -> dict[EventType, BandKey]:
    kinds = {kind: [p.type.item if link.each else p.type for p in link.parts] for kind, link in links.items()}
    common, first = next(((types, kind.name) for kind, types in kinds.items()), ([], ""))
    for kind, types in kinds.items():
        if len(types) != len(common):
            cause = f"the key of {kind.name} has {len(types)} parts, but that of {first} has {len(common)}"
            raise Mistake(cause, links[kind].place)
        for index, (ours, theirs) in enumerate(zip(types, common, strict=True)):
            if not (wider := common_type(ours, theirs)):
                cause = f"the key of {kind.name} is {describe(ours)}, but that of {first} is {describe(theirs)}"
                raise Mistake(cause, links[kind].place, "`string(…)` makes text of a number")
            common = [*common[:index], wider, *common[index + 1 :]]

    def key(part: Expr, index: int, place: Place) -> Expr:
        part = as_key(convert(part, common[index], place), place)
        if canonical and (part.type.kind == "string" or len(common) == 1):
            return apply(canonical, part.type.or_null(), part if part.type.kind == "string" else as_text(part))
        return part

    found = {}
    for kind, link in links.items():
        parts = [local(link.parts[0].type.item)] if link.each else link.parts
        keys = tuple(key(part, index, link.place) for index, part in enumerate(parts))
        found[kind] = replace(link, parts=(each(parts[0], keys[0], link.parts[0]),) if link.each else keys)
    return found


def _partition(members: dict[EventType, CorrelatedType], name: Scalar) -> None:
    for kind in members:
        if name not in kind.attributes:
            raise Mistake(f"{kind.name} has no attribute `{name}`", name.place, nearest(name, kind.attributes))
    links = {kind: BandKey(0, (member.event.read(name.text),), place=name.place) for kind, member in members.items()}
    for kind, link in _in_common_types(links, None).items():
        members[kind].partition = link.parts[0]
