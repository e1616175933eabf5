"""The event processing map as a graph: sources, rules, business objects and sinks, and the types between them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from rejoinder.compiler.build import Compiled
from rejoinder.model.channels import Sink
from rejoinder.model.types import EventType
from rejoinder.planner.operators import Operator

MOST_STATIONS = 25


class Station(BaseModel):
    id: str
    kind: Literal["source", "rules", "object", "sink"]
    name: str
    detail: str
    rules: list[str] = []
    service: str | None = None


class Flow(BaseModel):
    source: str
    target: str
    types: list[str]


class ProcessingMap(BaseModel):
    stations: list[Station]
    flows: list[Flow]


def processing_map(compiled: Compiled) -> ProcessingMap:
    program = compiled.program
    inner, ids = _inner_stations(compiled)
    stations = [
        *(Station(id=f"source:{n}", kind="source", name=n, detail=str(s.topic)) for n, s in program.sources.items()),
        *inner,
        *(Station(id=f"sink:{n}", kind="sink", name=n, detail=_sink_detail(s)) for n, s in program.sinks.items()),
    ]
    whole = ProcessingMap(stations=stations, flows=_flows(compiled, ids))
    return _with_like_rules_as_one(whole) if len(stations) > MOST_STATIONS else whole


def _inner_stations(compiled: Compiled) -> tuple[list[Station], dict[Operator, str]]:
    """Also the id of each operator's station. Some only serve one: dedupe, and silence across sessions."""
    owners = {kind.update: name for name, kind in compiled.context.objects.items()}
    makers = {output.type: operator for operator in compiled.plan.operators for output in operator.outputs}
    own: dict[Operator, Station] = {}
    behind: dict[Operator, str] = {}
    for operator in compiled.plan.operators:
        if owned := next((owners[intake.type] for intake in operator.intakes if intake.type in owners), None):
            section = compiled.context.objects[owned].section
            detail = {"measures": "measure", "entities": "entity"}.get(section, section)
            own[operator] = Station(id=f"object:{owned}", kind="object", name=owned, detail=detail)
        elif operator.origin in compiled.program.sources:
            behind[operator] = f"source:{operator.origin}"
        elif (maker := _served(operator, makers)) in own:
            behind[operator] = own[maker].id
        else:
            own[operator] = _rules_station(operator)
    return list(own.values()), behind | {operator: station.id for operator, station in own.items()}


def _flows(compiled: Compiled, ids: dict[Operator, str]) -> list[Flow]:
    plan, program = compiled.plan, compiled.program
    made = {output.type for operator in plan.operators if operator.origin is None for output in operator.outputs}
    flows: dict[tuple[str, str], set[str]] = defaultdict(set)

    def follow(start: str, kinds: Iterable[EventType], origin: str | None) -> None:
        for kind in kinds:
            ends = [ids[taker] for taker, _ in plan.takers.get(kind, ()) if plan.hears(taker, origin, kind)]
            for end in [*ends, *(f"sink:{name}" for name in plan.delivery(kind, origin).sinks)]:
                if end != start:
                    flows[start, end].update([] if kind.internal else [kind.name])

    for name, source in program.sources.items():
        is_open = not source.listed and not source.type  # it could give any type, but hardly those that rules make
        follow(f"source:{name}", [kind for kind in source.event_types() if not is_open or kind not in made], name)
    for operator in plan.operators:
        follow(ids[operator], [output.type for output in operator.outputs], operator.origin or operator.service)
        for read in operator.objects:
            flows.setdefault((f"object:{read.name}", ids[operator]), set())
    return _listed(flows)


def _with_like_rules_as_one(whole: ProcessingMap) -> ProcessingMap:
    """Rules are alike if they have the same neighbours."""
    neighbours: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for flow in whole.flows:
        neighbours[flow.source].add(("to", flow.target))
        neighbours[flow.target].add(("from", flow.source))
    firsts: dict[object, Station] = {}
    ids = {}
    for station in whole.stations:
        surroundings = station.service, station.detail, frozenset(neighbours[station.id])
        first = firsts.setdefault(surroundings if station.kind == "rules" else station.id, station)
        ids[station.id] = first.id
        if first is not station:
            first.rules = [*first.rules, *station.rules]
            first.name = f"{len(first.rules)} rules"
    flows: dict[tuple[str, str], set[str]] = defaultdict(set)
    for flow in whole.flows:
        flows[ids[flow.source], ids[flow.target]].update(flow.types)
    return ProcessingMap(stations=list(firsts.values()), flows=_listed(flows))


def _listed(flows: dict[tuple[str, str], set[str]]) -> list[Flow]:
    return [Flow(source=start, target=end, types=sorted(names)) for (start, end), names in flows.items()]


def _served(operator: Operator, makers: dict[EventType, Operator]) -> Operator | None:
    """The operator whose rule this one only finishes."""
    found = {makers.get(intake.type) if intake.type.internal else None for intake in operator.intakes}
    maker = found.pop() if len(found) == 1 else None
    return maker if maker and operator.rules and set(operator.rules) <= set(maker.rules) else None


def _rules_station(operator: Operator) -> Station:
    name = operator.rules[0] if len(operator.rules) == 1 else f"{len(operator.rules)} rules"
    detail = "each event alone" if operator.stateless else f"by {operator.key}" if operator.key else "one partition"
    return Station(
        id=f"rules:{operator.name}",
        kind="rules",
        name=name if operator.rules else operator.name,
        detail=detail,
        rules=operator.rules,
        service=operator.service,
    )


def _sink_detail(sink: Sink) -> str:
    """Not its address, which may hold a credential."""
    return type(sink.delivery.target).__name__.lower() if sink.delivery else str(sink.topic)
