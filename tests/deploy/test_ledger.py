"""What the records of the versions topic add up to."""

import pytest
from msgspec.structs import replace

from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.versions.ledger import Arrival, Ledger, Proposal, Stored, decode, encode
from rejoinder.cluster.versions.warmth import Learning, Warmth


def stored(number, author="ann", services=()):
    return Stored(number, author, 0, "", (), services, b"\0\xff", author)


def ledger_of(*records):
    ledger = Ledger()
    for record in records:
        ledger.add(decode(encode(record)))
    return ledger


def test_of_two_that_claim_a_number_the_first_counts_and_none_is_skipped():
    ledger = ledger_of(stored(1), stored(2, "bob"), stored(2, "eve"), stored(4, "zoe"))
    assert [version.author for version in ledger.stored] == ["ann", "bob"]


def test_the_instant_is_the_greatest_first_proposal_once_every_task_has_made_one():
    records = [stored(1), stored(2), Proposal(2, 0, 2, 70), Proposal(2, 0, 2, 99)]
    assert ledger_of(*records).instant(2) is None
    assert ledger_of(*records, Proposal(2, 1, 2, 50), Proposal(2, 1, 2, 99)).instant(2) == 70


def test_a_version_is_in_effect_when_the_tasks_of_old_and_new_services_have_arrived():
    records = [stored(1, services=("old",)), stored(2, services=("new",)), Proposal(2, 0, 1, 5)]
    ledger = ledger_of(*records, Arrival(2, "sense", 0), Arrival(2, "new", 0))
    assert (ledger.awaited(2), ledger.oldest_running) == ([("old", 0)], 1)
    ledger.add(Arrival(2, "old", 0))
    assert ledger.version(2).in_effect and ledger.oldest_running == 2


def test_a_stray_record_is_passed_over_and_a_later_format_is_not():
    assert [decode(value) for value in (b"", b"hello", b'{"format": 1, "record": {"type": "other"}}')] == [None] * 3
    with pytest.raises(CannotRun, match="format 3"):
        decode(b'{"format": 3, "record": {}}')


def skipping(number, skips):
    return Stored(number, "ann", 0, "", (), (), b"", "", skips)


def test_a_version_that_waits_can_be_skipped_whatever_is_proposed_for_it_later():
    ledger = ledger_of(skipping(1, 0), skipping(2, 0), Proposal(2, 0, 2, 5), skipping(3, 1), Proposal(2, 1, 2, 7))
    assert (ledger.instant(2), ledger.after(1), ledger.before(3), ledger.waiting) == (None, 3, 1, [3])
    for record in (Proposal(3, 0, 2, 5), Proposal(3, 1, 2, 9), Arrival(3, "sense", 0), Arrival(3, "sense", 1)):
        ledger.add(record)
    assert (ledger.instant(3), ledger.oldest_running, ledger.version(2).is_skipped) == (9, 3, True)


def test_a_version_that_got_its_instant_first_is_not_skipped():
    ledger = ledger_of(skipping(1, 0), skipping(2, 0), Proposal(2, 0, 1, 5), skipping(3, 1))
    assert (ledger.latest, ledger.after(1), ledger.agreed) == (2, 2, 2)


def test_a_warm_version_gets_an_instant_only_after_a_replay_has_caught_up_and_the_first_such_counts():
    ledger = ledger_of(stored(1), *(replace(stored(n), warm=("rule",)) for n in (2, 3)), Warmth(2, "replaying"))
    assert (ledger.to_warm, ledger.may_get_instant(2)) == (2, False)
    for record in (Warmth(2, "caught up", begins=5), Warmth(2, "replaying"), Warmth(2, "caught up", begins=9)):
        ledger.add(record)
        assert ledger.may_get_instant(2) and ledger.version(2).warmth.begins == 5
    ledger.add(Proposal(2, 0, 1, 70))
    assert ledger.to_warm == 2
    ledger.add(Warmth(2, "delivered"))
    assert ledger.to_warm == 3 and not ledger.version(2).is_warming
    ledger.add(replace(stored(4), skips=1))
    assert ledger.to_warm == 0


def test_the_first_worker_that_learns_history_settles_until_when():
    assert ledger_of(stored(1), Learning(7), Learning(9)).responds_from == 7
