"""The answers of this package, as lines for a terminal."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from rejoinder.model.problems import counted
from rejoinder.notations.rules.explanation import saying_of, values_text


def plain(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def printable(text: str) -> str:
    """Keys and ids come from events, so they must not steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def event_line(event: dict[str, Any]) -> str:
    return f"{event['type']} {plain(event['data'])} (id {event['id']})"


def table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> Iterator[str]:
    cells = [[printable("" if cell is None else str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(len(row[at]) for row in cells) for at in range(len(header))]
    right = [bool(rows) and all(isinstance(row[at], int) for row in rows) for at in range(len(header))]
    for row in cells:
        yield "  ".join(c.rjust(w) if r else c.ljust(w) for c, w, r in zip(row, widths, right, strict=True)).rstrip()


def note_text(note: dict[str, Any]) -> str:
    """Queries word their notes as they make them."""
    if note["what"] in ("refused", "dead letter"):
        return f"dead letter: {note['why']}"
    if note["what"] == "duplicate":
        return "dropped by `dedupe`"
    return saying_of(note, plain) or f"{note['what']}{values_text(note, plain)}"


def note_line(note: dict[str, Any]) -> str:
    return f"{note['node']}: {note_text(note)}" if note["node"] else note_text(note)


def is_news(note: dict[str, Any]) -> bool:
    """That a node without a condition has passed it is none."""
    return bool(note["what"] != "condition" or note.get("values") or note["result"] is not True)


def _label(step: dict[str, Any]) -> str:
    """Of a step without an event. What follows from an earlier step is no timer, though it is handled like one."""
    fires = any(note.get("port") == "fired" for note in step["notes"])
    return str(step["kind"]) if step["kind"] != "timer" or fires else "then"


def _late_cause(found: dict[str, Any]) -> str:
    return " LATE: it has a late cause" if found.get("late_cause") else ""


def _step_lines(step: dict[str, Any], with_session: bool) -> Iterator[str]:
    event = step.get("event")
    what = {"response": "=> ", "update": "update of "}.get(step["kind"], "") + (event_line(event) if event else "")
    late = f" LATE: its own time is {event['time']}" if event and step.get("late") else _late_cause(step)
    session = f"[{step['session']}] " if with_session and step["session"] is not None else ""
    yield f"{step['time']}  {session}{what or _label(step)}{late}"
    yield from (f"    {note_line(note)}" for note in step["notes"] if is_news(note))


def explanation_lines(found: dict[str, Any]) -> Iterator[str]:
    several = len({step["session"] for step in found["steps"]} - {None}) > 1
    versions = [step.get("version") for step in found["steps"]]
    for step, version, before in zip(found["steps"], versions, [None, *versions], strict=False):
        if version != before and versions[0] != versions[-1]:
            yield f"Version {version}:"
        yield from _step_lines(step, several)
    where = f" for the key {found['key']}" if found["key"] is not None else ""
    if not found["steps"]:
        yield f"No event reached {found['rule']}{where}."
    elif found["made"]:
        yield from ("", f"{found['rule']} responded {found['made']} time{'' if found['made'] == 1 else 's'}{where}.")
    else:
        yield from (
            "",
            f"{found['rule']} did not respond{where}." + (" The last of each node:" if found["nodes"] else ""),
        )
        for node, last in found["nodes"].items():
            yield f"    {node}: " + (f"{note_text(last)}, at {last['time']}" if last else "never reached")
    if found["waiting"]:
        yield f"The service has yet to handle {counted(found['waiting'], 'event')}{where}."
    if found["until"] and not found["made"]:
        yield f"The service has come as far as {found['until']}."
    if found["unreadable"]:
        yield f"{len(found['unreadable'])} records could not be read; the first is {found['unreadable'][0]}"


def readers_lines(found: dict[str, Any]) -> Iterator[str]:
    yield f"{found['event']['time']}  {event_line(found['event'])}"
    if not found["rules"]:
        yield "No rule reads it."
    for rule in found["rules"]:
        without = "may have responded" if rule.get("unsure") else "did not respond"
        yield from ("", f"{rule['name']} {'responded' if rule['responses'] else without}:")
        yield from (f"    {note}" for note in rule["notes"])
        yield from (f"    => {response['time']}  {event_line(response)}" for response in rule["responses"])


def chain_lines(link: dict[str, Any], depth: int = 0) -> Iterator[str]:
    indent = "    " * depth
    if "event" not in link:
        yield f"{indent}the event {link['id']}, which is not among these inputs"
        return
    late = " LATE" if link.get("late") else _late_cause(link)
    yield f"{indent}{link['event']['time']}  {event_line(link['event'])}{late}"
    if "rule" in link:
        session = f" in the session {link['session']}" if link["session"] is not None else ""
        yield f"{indent}  made by {link['rule']}{session}" + (", from:" if link.get("causes") else "")
    for cause in link.get("causes", ()):
        yield from chain_lines(cause, depth + 1)
