"""What the release stored opens whole, and the functions that it depends on give what they gave."""

import json
from decimal import Decimal

import pytest

from rejoinder.kernel.batches import read_batch, unpack_items
from rejoinder.kernel.order import consequence, derived_id, lane_of, ordinal, root_of, sortable, timer_offset
from rejoinder.kernel.packing import pack, partition_of, unpack
from rejoinder.kernel.sense.owners import task_of
from tests.kafka.service import canonical
from tests.release.records import DELIVERIES, RESPONSES
from tests.release.resumed import Resumed


@pytest.mark.parametrize("optimising", [True, False])
@pytest.mark.parametrize("restless", [False, True])
def test_tasks_go_on_where_the_release_stopped(copy, app, restless, optimising):
    resumed = Resumed(copy, app, restless, optimising).run()
    assert canonical(resumed.taken["said"]) == RESPONSES.read_text().splitlines()
    positions = {r.key: json.loads(r.value)[1] for r in copy.topics["pinned.respond.changelog"].records}
    outbox = copy.topics["pinned.pager.outbox"].records
    waiting = [json.loads(r.value) for r in outbox if r.offset >= positions[b"pager/%d" % r.partition]]
    assert 0 < len(waiting) < len(outbox)
    assert canonical(waiting + resumed.taken["pager"]) == DELIVERIES.read_text().splitlines()
    assert not any(checkpoint.failures for checkpoint in resumed.checkpoints)
    assert any(unpack(row)[0] == "early" for rows in resumed.changelogs.values() for row in rows)


def test_the_copy_holds_every_kind_of_state(copy):
    def records(ending):
        return [r for name, topic in copy.topics.items() if name.endswith(ending) for r in topic.records]

    rows = records(("sense.changelog", "rules.changelog", "audit.changelog", "tally.changelog"))
    words = {word for row in rows for word in unpack(row.key)[0].split()}
    assert words >= {"progress", "early", "piece", "long", "chunk", "history", "dedupe", "object", "reads", "results"}
    assert words >= {"sessions", "closed", "aliases", "rule", "clock", "silence"}
    assert words >= {"composite", "places", "query", "columns", "actions"}
    progress = [unpack(row.value) for row in rows if unpack(row.key)[0] == "progress"]
    assert {each["version"] for each in progress} == {2, 3} and any(each.get("eras") for each in progress)

    resume = {
        row.partition: unpack(row.value)["resume"] for row in records("rules.changelog") if b"progress" in row.key
    }
    waiting = [read_batch(r.value) for r in records("rules.inbox") if r.offset >= resume[r.partition]]
    assert {batch.version for batch in waiting} >= {2, 3} and any(batch.continued for batch in waiting)
    small = [batch for batch in waiting if 0 < len(batch.items) < 10**5]
    assert any(item[1:3] == (-1, 0) for batch in small for item in unpack_items(batch.items)), "no touch waits"


KEYS = ["ann", "dée", 7, -1, 2**70, 1.5, Decimal("1.25"), None, True, b"\0", ("a", 1), (0, 1, ("t", None))]


def test_fixed_values():
    assert [partition_of(key, 1000) for key in KEYS] == [347, 790, 366, 80, 119, 468, 925, 21, 303, 255, 356, 389]
    assert pack(KEYS).hex() == (
        "9ca3616e6ea464c3a96507ffc70902400000000000000000cb3ff8000000000000d601312e3235c0c3c4010092a1610193000192a174c0"
    )
    assert sortable(KEYS).hex() == (
        "7473616e6e00007364c3a96500006a00010769fffeff6a000940000000000000000066bff800000000000066bff400000000"
        "000073312e32350000016a0001016200ff000074736100006a00010100746a0001006a000101747374000001000000"
    )
    assert [task_of(source, 3, 7) for source in ("events", "shop", "café")] == [1, 6, 1]
    assert (
        derived_id("Order", "e1", 1_735_689_600_000_000, "soon", ("a", 1), 0, 1) == "99b411d3774b10ac3f7199f609ce8e36"
    )
    assert derived_id(*KEYS) == "375b0326973dfbff89e69387a2ccb6da"
    assert lane_of(3, 5) == 3145733
    assert consequence(consequence(b"", ordinal(1)), ordinal(300)).hex() == "0000000201ff0000012c"
    assert timer_offset(5, root_of(4, 3, 2), b"x").hex() == "8000000000000005800000000000000400000003000000000000000278"
