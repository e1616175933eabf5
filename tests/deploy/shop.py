"""One small application, edits of it, and a way to play events to its versions in one process."""

from dataclasses import replace
from itertools import count

from rejoinder.compiler.build import compile_after, compile_files
from rejoinder.compiler.migration import successor
from rejoinder.compiler.warming import Warm, names_to_warm
from rejoinder.formats.messages import PlainMessage
from rejoinder.formats.records import RecordDecoder
from rejoinder.formats.versions import decode_for_each
from rejoinder.kernel.context import Failure
from rejoinder.kernel.order import NEVER
from rejoinder.local.driver import Driver
from rejoinder.model.files import Files
from rejoinder.model.times import SECOND
from tests.kafka.service import envelope

START = 1_767_225_600 * SECOND
SHOP = """
events:
  Placed: {fields: {order: string, total: {type: long, default: 0}, customer: {type: string, default: ann}}}
  Shipped: {fields: {order: string}}
  Said: {fields: {text: optional<string>}}
correlations:
  Order: {match: {Placed: order, Shipped: order}, expire: 1h}
rules:
  deadline:
    pattern:
      correlation: Order
      nodes:
        placed: {event: Placed, when: total >= 0}
        shipped: {event: Shipped}
        promise: {timer: 10s, start: placed, stop: shipped}
        overdue: {after: promise, signal: {text: ="overdue " + placed.order}}
    then: [{emit: Said}]
"""


def edited(text, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new)
    return text


def versions_of(*applications):
    """Each is YAML, or files by name. They are compiled as when one is deployed after the other."""
    files = [Files(each if isinstance(each, dict) else {"app.yaml": each}) for each in applications]
    versions = [compile_files(files[0])]
    for each in files[1:]:
        versions.append(compile_after(versions[-1], each))
    return versions


class Play:
    """`later` are the following versions by their instants, or such pairs.

    Times are seconds, and an event is (time, type, data).
    """

    def __init__(self, first, later, events, until=100, reset=(), partitions=3, warm=False):
        later = list(later.items()) if isinstance(later, dict) else later
        versions = versions_of(first, *(text for _, text in later))
        programs = [replace(versions[0].program, version=1)]
        for number, (instant, _), old, new in zip(count(2), later, versions, versions[1:], strict=False):
            warmed = Warm(names_to_warm(old, new, reset) if warm else ())
            programs.append(successor(old, new, number, START + instant * SECOND, reset, warmed))
        self.driver = driver = Driver(programs[0], [programs[0].sources["events"]], partitions, programs[1:])
        decoders = {n: RecordDecoder(v.program.sources["events"], v.application) for n, v in enumerate(versions, 1)}
        lines = [envelope(kind, START + round(time * SECOND), **data).encode() for time, kind, data in events]
        messages = [PlainMessage(line, position=offset) for offset, line in enumerate(lines)]
        self.refused = driver.feed_versions(0, *decode_for_each(decoders, 0, messages), NEVER // 2)
        self.responses = list(driver.close(START + until * SECOND))
        assert not [output for output in self.responses if isinstance(output, Failure)]
        self.said = [((r.event[1] - START) / SECOND, *r.event[3:]) for r in self.responses]


def placed(time, order, **more):
    return time, "Placed", {"order": order, **more}


def shipped(time, order, **more):
    return time, "Shipped", {"order": order, **more}
