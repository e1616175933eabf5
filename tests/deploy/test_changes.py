"""What `deploy` says that it would change, lose, or leave to a restart."""

import pytest

from rejoinder.compiler.changes import describe
from tests.deploy.shop import SHOP, edited, versions_of
from tests.deploy.test_state import NO_RULES, SPENT, rule

HOOK = "sinks:\n  pager: {types: [Said], webhook: {url: 'http://127.0.0.1:1/a'}}\n"
SOURCE = "sources:\n  shop: {topic: shop, format: json}\n"


def changes(old, new, reset=()):
    return describe(*versions_of(old, new), reset)


def test_each_change_is_one_line():
    new = edited(SPENT, "timer: 10s", "timer: 20s", "  spend: {", "  spend: {enabled: false, ") + rule()
    new = edited(
        new, "Shipped: {fields: {", "Shipped: {fields: {by: optional<string>, ", "placed.order", "placed.total"
    )
    found = changes(SPENT, new)
    assert found.lines() == [
        "edited   event type Shipped: gains `by`",
        "edited   rule deadline: `placed.total` is null where it was bound before",
        "disabled rule spend",
        "added    rule extra",
    ]
    assert not (found.losses or found.restart or found.refusals)


def test_a_removal_says_that_state_goes_and_needs_no_reset():
    found = changes(SPENT, NO_RULES)
    assert found.lines() == [
        "removed  measure Spent: its state is deleted",
        "removed  rule deadline: its state is deleted",
        "removed  rule spend",
    ]
    assert not found.losses


def test_the_same_files_are_no_change_and_a_comment_is_one():
    assert not changes(SHOP, SHOP)
    assert changes(SHOP, SHOP + "# a note\n").lines() == ["edited   file app.yaml"]


LOSSES = {
    "changes from an event condition on Placed to an event condition on Shipped": (
        "placed: {event: Placed, when: total >= 0}",
        "placed: {event: Shipped}",
    ),
    "`promise` goes and `limit` comes": ("promise", "limit"),
    "its correlation changes": ("Order", "Purchase"),
    "the key that it is partitioned by changes": ("Placed: order", "Placed: customer"),
    "moves from the service rules to late": ("rules:", "services: {late: {rules: [deadline]}}\nrules:"),
    "moves to one partition": (
        "match: {Placed: order, Shipped: order}",
        "bands: [{match: {Placed: order, Shipped: order}}, {match: {Placed: customer}}]",
    ),
}


@pytest.mark.parametrize("why", LOSSES)
def test_state_is_not_lost_without_reset(why):
    new = edited(SHOP, *LOSSES[why])
    [(name, said)] = changes(SHOP, new).losses.items()
    assert name == "deadline" and why in said
    allowed = changes(SHOP, new, ["deadline"])
    assert not allowed.losses and "reset    rule deadline: its state is deleted" in allowed.lines()


@pytest.mark.parametrize(
    "edit",
    [
        ("shipped: {event: Shipped}", "shipped: {event: Placed, when: total < 0}"),
        ("match: {", "match: {Said: text, "),
        ("expire: 1h", "expire: 2h, complete: {Shipped: 1}"),
        ("overdue:", "late:"),
        ("total: {type: long", "total: {type: double"),
    ],
    ids=["a node that keeps nothing", "a set gains a type", "a lifetime", "a signal's name", "a wider number"],
)
def test_these_lose_nothing(edit):
    base = edited(SHOP, "[{emit: Said}]", "[]", ', signal: {text: ="overdue " + placed.order}', ", signal: {}")
    base = edited(base, "start: placed, stop: shipped", "start: placed")
    assert not changes(base, edited(base, *edit)).losses


def test_an_object_is_reset_by_its_own_name():
    assert list(changes(SPENT, edited(SPENT, "type: long}", "type: double}")).losses) == ["Spent"]


def test_a_new_reader_does_not_pull_an_object_into_its_service():
    old = NO_RULES + "entities:\n  Vip: {key: {id: string}}\nsources:\n  vips: {topic: v, format: json, table: Vip}\n"
    old += "  shop: {topic: shop, format: json}\n"
    new = old + "services: {front: {rules: [extra]}}\nrules:\n" + rule(when="exists(Vip[customer])")
    found = changes(old, new)
    assert not found.losses
    assert "added    role front: a worker that is given --role runs it only with --role front" in found.lines()


@pytest.mark.parametrize("fields", ["order: string, by: string", "order: string, by: long"])
def test_a_type_that_producers_send_cannot_gain_a_required_attribute_unseen(fields):
    new = edited(SHOP, "Shipped: {fields: {order: string}}", f"Shipped: {{fields: {{{fields}}}}}")
    assert "Shipped gains `by`, which is neither optional nor has a default" in changes(SHOP, new).losses["Shipped"]
    assert not changes(SHOP, new, ["Shipped"]).losses


@pytest.mark.parametrize(
    ("before", "after", "restart"),
    [
        ("", HOOK, ["the sink pager"]),
        (HOOK, HOOK.replace("/a", "/b"), ["the sink pager"]),
        (HOOK, "", []),
        ("", "services: {geo: {python: 'geo:locate', takes: [Placed]}}\n", ["the Python of the service geo"]),
        ("", SOURCE, []),
        ("", SOURCE.replace("topic: shop", "topic: '${env:SHOP}'"), ["the topic ${env:SHOP}"]),
        (SOURCE, SOURCE.replace("json", "json, http: /in"), ["where the source shop takes its records from"]),
    ],
)
def test_what_workers_take_from_their_own_files_needs_a_restart(before, after, restart):
    assert changes(SHOP + before, SHOP + after).restart == restart


def test_what_is_refused_outright():
    moved = changes(SHOP + SOURCE, SHOP + SOURCE.replace("topic: shop", "topic: other"))
    assert moved.refusals == ["the source `shop` cannot move to other, since its offsets stay; give it a new name"]
    [refusal] = changes(SHOP, SHOP, ["dedline"]).refusals
    assert "has no `dedline` to reset" in refusal and "deadline" in refusal
