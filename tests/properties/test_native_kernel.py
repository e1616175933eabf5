"""The native kernel beside msgspec, hashlib and plain Python, on random values."""

import gc
import math
import weakref
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from hashlib import blake2b
from random import Random
from zlib import crc32

import pytest

from rejoinder.kernel.batches import new_outboxes, unpack_items
from rejoinder.kernel.late_ids import LateId
from rejoinder.kernel.order import DAWN, NEVER, Phase, derived_id, sortable
from rejoinder.kernel.packing import pack, pack_with_marks, partition_of
from rejoinder.kernel.sense.task import SenseTask
from rejoinder.kernel.service import ServiceTask
from rejoinder.kernel.stage import Stage
from rejoinder.model.times import FIRST, LAST, format_time
from tests.commands import responses
from tests.properties.cases import case_for, seeds
from tests.properties.test_table import let_out

WHOLES = [
    sign * 2**bits + near for bits in (0, 5, 7, 8, 15, 16, 31, 32, 63, 64, 70) for sign in (1, -1) for near in (-1, 0)
]
TEXTS = ["", "\0", "a\0b", "é", "😀", *("x" * length for length in (1, 14, 15, 16, 31, 32, 255, 256, 65_536))]
REALS = [0.0, -0.0, 1.5, -1e300, 5e-324, math.inf, -math.inf]
SCALARS = [None, True, False, *WHOLES, *TEXTS, *REALS, b"", b"\0" * 300, Decimal("-2.50"), LateId("x", 7), Phase.TIMERS]


def random_value(random, depth=3):
    kind = random.choice([list, tuple, dict, None, None]) if depth else None
    if kind is None:
        return random.choice(SCALARS)
    values = [random_value(random, depth - 1) for _ in range(random.choice([0, 1, 2, 3, 17]) if depth == 1 else 2)]
    return {random.choice([*TEXTS[:6], 1, (2, "a")]): value for value in values} if kind is dict else kind(values)


def nested(depth):
    return [nested(depth - 1)] if depth else "core"


def through_a_stage(runs, budget=NEVER):
    stage, handled = Stage(DAWN, let_out), []
    stage.channels[0] = lambda item, event: handled.append(item)
    for offset, (earliest, _, packed) in enumerate(runs):
        stage.queue(offset, earliest, packed)
    while stage.watermark < NEVER:
        stage.advance(NEVER, budget)
        assert all(item[0] < stage.watermark for item in handled)
        assert stage.next_due >= stage.watermark
    assert stage.oldest_offset is None
    return handled


@pytest.mark.parametrize("seed", seeds(10))
def test_an_event_is_packed_and_unpacked_as_by_msgspec(seed):
    random, outboxes = Random(seed), new_outboxes(1)
    events = [*(random_value(random) for _ in range(100)), *SCALARS, nested(100)]
    items = [(time, 0, 0, b"", 0, event) for time, event in enumerate(events)]
    for item in items:
        outboxes.add(0, item)
    [run] = outboxes.take(0, len(items))
    assert run == (0, len(items) - 1, pack_with_marks(items))
    handled = through_a_stage([run])
    assert repr(handled) == repr(unpack_items(run[2]))
    assert pack_with_marks(handled) == run[2]


@pytest.mark.parametrize("seed", seeds(20))
def test_a_stage_merges_its_senders_into_one_order_however_often_it_stops(seed):
    random, senders = Random(seed), new_outboxes(3)

    def item():
        lane, offset = random.choice([(0, random.randrange(3)), (1, 2**40), (Phase.TIMERS, random.randbytes(1))])
        return random.randrange(-5, 30), lane, offset, random.choice([b"", b"\0", b"\0\1"]), 0, random.randrange(100)

    items = [item() for _ in range(200)]
    for each in items:
        senders.add(random.randrange(3), each)
    runs = [run for sender in range(3) for run in senders.take(sender, random.choice([1, 7, 100]))]
    assert through_a_stage(runs, budget=random.choice([1, 10])) == sorted(items)


@pytest.mark.parametrize("spoilt", [b"", b"\x91\x96\x01", b"\x91\x96\x01\x00\x00\xc4\x00\x00\xa3ab", b"\x91\x01"])
def test_a_spoilt_batch_is_an_error(spoilt):
    with pytest.raises(ValueError, match="stored data is spoilt"):
        through_a_stage([(0, 0, spoilt)])


@pytest.mark.parametrize("seed", seeds(3))
def test_ids_and_partitions_are_the_hashes_of_the_packed_values(seed):
    random = Random(seed)
    for value in [*SCALARS, *(random_value(random) for _ in range(200))]:
        assert derived_id(value, 1) == blake2b(pack((value, 1)), digest_size=16).hexdigest()
        assert partition_of(value, 1000) == crc32(value.encode() if isinstance(value, str) else pack(value)) % 1000


@pytest.mark.parametrize(
    "keys",
    [
        [*WHOLES, 2 ** (8 * 70_000), -(2 ** (8 * 70_000))],
        TEXTS,
        REALS[2:],
        [text.encode() for text in TEXTS],
        [Decimal("-3"), Decimal("0.1"), Decimal("0.10000000000000000000001"), Decimal("20")],
        [(whole, text) for whole in WHOLES[:9] for text in TEXTS[:5]],
    ],
    ids=["whole", "text", "real", "bytes", "decimal", "tuple"],
)
def test_sortable_bytes_compare_as_their_keys_and_none_starts_another(keys):
    encoded = [sortable(key) for key in sorted(set(keys))]
    assert all(
        one < later and not later.startswith(one) for at, one in enumerate(encoded) for later in encoded[at + 1 :]
    )


def test_a_time_is_written_with_the_decimals_that_it_needs():
    random = Random(1)
    for time in (FIRST, LAST, -1, 0, *(random.randrange(FIRST, LAST) // unit * unit for unit in (1, 1000, 10**6) * 99)):
        digits = "microseconds" if time % 1000 else "milliseconds" if time % 10**6 else "seconds"
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=time)
        assert format_time(time) == moment.isoformat(timespec=digits).replace("+00:00", "Z")
    for time in (FIRST - 1, LAST + 1, 2**70):
        with pytest.raises(OverflowError):
            format_time(time)


def test_an_event_reaches_more_sets_than_a_machine_word_has_bits():
    sets = range(70)
    text = f"""
events:
  Wide: {{fields: {{{", ".join(f"k{n}: int" for n in sets)}}}}}
  Twice: {{fields: {{rule: int}}}}
correlations: {{{", ".join(f"By{n}: {{match: {{Wide: k{n}}}, expire: 1h}}" for n in sets)}}}
rules:
"""
    for n in sets:
        then = f"[{{emit: Twice, with: {{rule: {n}}}}}]"
        text += f"  r{n}: {{event: Wide, correlation: By{n}, when: count(Wide) == 2, then: {then}}}\n"
    events = [(f"{second}s", "Wide", {f"k{n}": n + second * (n % 2) for n in sets}) for second in (1, 2)]
    found = responses(text, events)
    assert sorted(rule for _, _, rule in found) == list(sets[::2])


@pytest.mark.parametrize("seed", seeds(5))
def test_a_discarded_task_is_collected(seed):
    program = case_for(seed).compiled.program
    tasks = [SenseTask(program, 0, 2, {}), *(ServiceTask(program, name, 0, 2, {}) for name in program.services)]
    stores = [weakref.ref(task.store) for task in tasks]
    del tasks
    gc.collect()
    assert [store() for store in stores] == [None] * len(stores)
