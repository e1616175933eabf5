"""The plan, for people: as text, as a Mermaid graph, and as the generated code."""

from collections.abc import Iterator

from rejoinder.kernel.program import StagePlan
from rejoinder.model.types import EventType
from rejoinder.planner.operators import Operator
from rejoinder.planner.origins import unchecked_origin
from rejoinder.planner.plan import Destinations, Plan


def as_text(plan: Plan) -> str:
    name = plan.name
    lines = [f"sense (group {name}.sense)"]
    for source in plan.sources.values():
        takes = f"keeps {source.table.entity}" if source.table else source.format
        lines.append(f"  source {source.name}: topic {source.topic}, {takes}")
    if stateless := _in_stage(plan, None):
        lines += ["", "stateless, run where their input is made"]
        lines += [line for operator in stateless for line in _operator(plan, operator)]
    for stage in plan.stages:
        topics = f"group {name}.{stage.service}, topic {name}.{stage.service}.inbox"
        lines += ["", f"service {stage.service}, stage {stage.number} ({topics})"]
        lines += [line for operator in _in_stage(plan, stage) for line in _operator(plan, operator)]
    lines += ["", "sinks"]
    for sink in plan.sinks.values():
        kinds = "all that rules make" if sink.types is None else ", ".join(kind.name for kind in sink.types)
        lines.append(f"  sink {sink.name}: {kinds}; topic {sink.topic}, {sink.format}")
    return "\n".join([*lines, f"  dead letters: topic {name}.dead-letters"])


def _in_stage(plan: Plan, stage: StagePlan | None) -> list[Operator]:
    """None stands for the stateless."""
    wanted = (stage.service, stage.number) if stage else None
    return [operator for operator in plan.operators if plan.stage_of.get(operator) == wanted]


def _operator(plan: Plan, operator: Operator) -> Iterator[str]:
    copies = [
        f"{kind.name} ({'by key' if by_key else 'on every partition'})" for kind, by_key in operator.objects.items()
    ]
    changes = {kind.changed for kind in operator.objects}
    spread = f"one partition, because {operator.single}" if operator.single else operator.key or "any partition"
    circle = plan.circle_of.get(operator)
    facts = {
        "rules": ", ".join(operator.rules),
        **operator.state.remarks,
        "reads": ", ".join([*(i.type.name for i in operator.intakes if i.type not in changes), *copies]),
        "makes": ", ".join(dict.fromkeys(output.type.name for output in operator.outputs)),
        "key": spread if operator in plan.stage_of else "",
        "circle": ", ".join(other.name for other in circle.operators) if circle else "",
        "state": operator.bound,
    }
    yield f"  {operator.name}"
    yield from (f"    {label + ':':8}{_readable(text)}" for label, text in facts.items() if text)


def _readable(text: str) -> str:
    return text.replace("$first", "the first event").replace("$", " ")


def _flows(plan: Plan) -> dict[tuple[str, str], list[str]]:
    """The types that go from each source or operator to each operator or sink."""
    found: dict[tuple[str, str], list[str]] = {}
    made = {output.type for operator in plan.operators if operator.origin is None for output in operator.outputs}

    def add(start: str, kind: EventType, delivery: Destinations) -> None:
        takers = [*delivery.inline, *(taker for c in delivery.channels for group in c.groups for taker in group)]
        for end in (*(operator.name for operator, _ in takers), *(f"sink {sink}" for sink in delivery.sinks)):
            label = kind.name.rpartition("$")[2]
            found[start, end] = list(dict.fromkeys([*found.get((start, end), ()), label]))

    for source in plan.sources.values():
        for kind in source.event_types():
            if source.listed or source.type or kind not in made:  # a source that lists none could give any type
                origin = unchecked_origin(source.name) if source.dedupe is not None and kind.id else source.name
                add(f"source {source.name}", kind, plan.delivery(kind, origin))
    for operator in plan.operators:
        for output in operator.outputs:
            add(operator.name, output.type, plan.delivery_from(operator, output.type))
    return found


def as_mermaid(plan: Plan) -> str:
    ends = [*(f"source {name}" for name in plan.sources), *(f"sink {name}" for name in plan.sinks)]
    ids = {name: f"n{number}" for number, name in enumerate([*ends, *(o.name for o in plan.operators)])}
    lines = ["flowchart LR", *(f"  {ids[name]}([{_quoted(name)}])" for name in ends)]
    lines += [f"  {ids[o.name]}[{_quoted(o.name)}]" for o in _in_stage(plan, None)]
    for number, stage in enumerate(plan.stages):
        lines.append(f"  subgraph s{number}[{_quoted(f'{stage.service}, stage {stage.number}')}]")
        lines += [*(f"    {ids[o.name]}[{_quoted(o.name)}]" for o in _in_stage(plan, stage)), "  end"]
    lines += [f"  {ids[a]} -->|{_quoted(', '.join(kinds))}| {ids[b]}" for (a, b), kinds in _flows(plan).items()]
    return "\n".join(lines)


def _quoted(text: str) -> str:
    return '"' + "".join(c if c.isalnum() or c in " ,._-" else f"#{ord(c)};" for c in text) + '"'


def as_code(plan: Plan) -> str:
    return "\n".join(f"# {operator.name!r}\n{code}" for operator in plan.operators for code in operator.code).rstrip()
