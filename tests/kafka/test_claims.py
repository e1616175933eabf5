"""Tasks share a producer, and claims tell a task's next owner whom to fence."""

import threading
import uuid
from contextlib import closing

import pytest
from confluent_kafka import KafkaException

from rejoinder.cluster.catalogue import Catalogue
from rejoinder.cluster.checkpoint import StartAgain, Transactions, Writes
from rejoinder.cluster.claims import Claimant, Claims, Succession
from rejoinder.cluster.table import InMemory, TableReader, read_table
from tests.kafka.shop import shop


class Owner:
    """The producer of one worker's role."""

    def __init__(self, service, transactional_id=None, living=()):
        self.service, self.changelog = service, service.topics.changelog("rules")
        self.claimant = Claimant(transactional_id or f"{service.name}.rules.{uuid.uuid4().hex}", 0, uuid.uuid4().hex)
        self.living = {owner.claimant.worker for owner in living}
        self.claims = Claims(service.settings, service.topics, "rules")
        self.transactions = Transactions(service.settings, self.claimant.id, 2**16)
        self.transactions.connect([self.changelog])
        self.transactions.fence()

    def claim(self, partition):
        return self.claims.make(partition, self.claimant)

    def restore(self, claim, on_wait=lambda: None, replica=None):
        succession = Succession(self.claims, claim, self.living.__contains__)

        def is_final(asides, reached):
            return succession.is_clear(asides, reached) or on_wait()

        replica = replica or InMemory()
        with closing(TableReader(self.service.settings, "test")) as reader:
            reader.catch_up(replica, self.changelog, claim.partition, is_final=is_final, patience=10)
        return replica.rows

    def commit(self, partition, value):
        self.transactions.commit([Writes(self.changelog, partition, [], [(b"row", value)])], None)

    def leave_open(self, partition):
        producer = self.transactions._producer
        producer.begin_transaction()
        producer.produce(self.changelog, b"half", b"row", partition)
        assert producer.flush(30) == 0

    def is_fenced(self):
        try:
            self.commit(1, b"late")
        except KafkaException:
            return True
        return False


@pytest.fixture
def service(deploy):
    service = deploy(shop())
    service.create(service.topics.changelog("rules"), 2, cleanup_policy="compact")
    return service


def test_a_claimant_is_fenced_also_behind_its_open_transaction(service):
    old, new = Owner(service), Owner(service)
    assert old.restore(old.claim(0)) == {}
    old.commit(0, b"whole")
    old.leave_open(0)
    assert new.restore(new.claim(0)) == {b"row": b"whole"}
    with pytest.raises(KafkaException):
        old.transactions._producer.commit_transaction(30)
    assert read_table(service.settings, "test", new.changelog, 0) == {b"row": b"whole"}, "claims are no rows"


def test_of_two_that_claim_at_once_the_later_fences_the_earlier(service):
    first, second = Owner(service), Owner(service)
    early, late = first.claim(0), second.claim(0)
    with pytest.raises(StartAgain, match="another worker has claimed it"):
        first.restore(early)
    assert second.restore(late) == {}
    assert first.is_fenced() and not second.is_fenced()


def test_a_claim_that_the_copy_of_the_former_owner_has_skipped_still_counts(service):
    old, new, again, copy = Owner(service), Owner(service), Owner(service), InMemory()
    old.restore(old.claim(0), replica=copy)
    claim = new.claim(0)
    copy.position = Catalogue(service.settings).end_of(old.changelog, 0)
    old.commit(0, b"old")
    assert new.restore(claim) == {b"row": b"old"}
    new.commit(0, b"new")
    assert again.restore(again.claim(0), replica=copy) == {b"row": b"new"}
    assert new.is_fenced()


def test_a_living_worker_gets_the_time_to_withdraw_and_keeps_its_other_tasks(service):
    old = Owner(service)
    new, given_up, waited = Owner(service, living=[old]), old.claim(0), threading.Event()
    new.claims.settings = service.settings.model_copy(update={"session_timeout": 80})

    def give_up():
        if not waited.is_set():
            waited.set()
            old.commit(0, b"last")
            old.claims.withdraw(given_up)

    assert new.restore(new.claim(0), on_wait=give_up) == {b"row": b"last"}
    assert not old.is_fenced()


def test_a_living_worker_that_never_withdraws_is_fenced_and_only_once(service):
    old = Owner(service)
    new = Owner(service, living=[old])
    new.claims.settings = service.settings.model_copy(update={"session_timeout": 0.1})
    old.claim(0), old.claim(1)
    new.restore(new.claim(0))
    assert old.is_fenced()
    again = Owner(service, old.claimant.id)
    new.restore(new.claim(1))
    assert not again.is_fenced()


def test_the_first_release_is_fenced_at_the_first_take_over(service):
    release, new = Owner(service, f"{service.name}.rules.0"), Owner(service)
    release.commit(0, b"whole")
    release.leave_open(0)
    assert new.restore(new.claim(0)) == {b"row": b"whole"}
    with pytest.raises(KafkaException):
        release.transactions._producer.commit_transaction(30)
