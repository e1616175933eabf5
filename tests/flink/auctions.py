"""A seeded auction site, with the three streams and the side table that the questions of Nexmark are about.

Most times are whole seconds, so they meet the borders of windows, intervals and sessions exactly. Some are a
millisecond off. The events come in bursts: around a midnight in Berlin and one in UTC, and around both clock changes.
"""

import random

from rejoinder.model.times import MILLISECOND, SECOND, parse_time

COLUMNS = {
    "person": {"id": "long", "name": "string", "city": "string", "state": "string"},
    "auction": {
        "id": "long",
        "item": "string",
        "reserve": "long",
        "expires": "timestamp",
        "seller": "long",
        "category": "long",
    },
    "bid": {
        "auction": "long",
        "bidder": "long",
        "price": "long",
        "channel": "string",
        "url": "string",
        "extra": "optional<string>",
    },
}
LABELS = {number: f"label {number}" for number in range(4)}
BURSTS = ("2026-03-28T22:59:30Z", "2026-03-28T23:59:30Z", "2026-03-29T00:59:30Z", "2026-03-29T21:59:30Z")
BURSTS += ("2026-10-24T21:59:30Z", "2026-10-25T22:59:30Z")
_PAUSES = (0, 0, 0, 1, 1, 1, 2, 5, 10)  # seconds; the sessions' gap is 10


def generate(seed, per_burst):
    """Events as (type, time, id, *columns, time), in the order of time."""
    choices, events, people, auctions = random.Random(seed), [], [], []
    prices = iter(choices.sample(range(1, 50_000), per_burst * len(BURSTS)))  # no ties, whose order SQL leaves open
    for burst in BURSTS:
        second, times = parse_time(burst), []
        for _ in range(per_burst):
            second += choices.choice(_PAUSES) * SECOND
            times.append(second + choices.choice((0, 0, 0, 0, -1, 1)) * MILLISECOND)
        for at, time in enumerate(sorted(times)):
            kind = "person" if at % 7 == 0 else "auction" if at % 7 == 1 or choices.random() < 0.1 else "bid"
            if kind == "person":
                people.append(len(people) + 1)
                row = (
                    people[-1],
                    f"user {people[-1]}",
                    choices.choice(("Graz", "Linz")),
                    choices.choice(("OR", "ID", "CA", "WA")),
                )
            elif kind == "auction":
                auctions.append(len(auctions) + 1)
                expires = time - time % SECOND + choices.choice((1, 5, 10, 20, 40)) * SECOND
                row = (
                    auctions[-1],
                    f"item {at}",
                    choices.randrange(30_000),
                    expires,
                    choices.choice(people[-3:]),
                    choices.randint(10, 12),
                )
            else:
                row = _bid(choices, choices.choice(auctions[-3:]), choices.choice(people[-3:]), next(prices))
            events.append((kind, time, f"e{len(events)}", *row, time))
    return events


def _bid(choices, auction, bidder, price):
    channel = choices.choice(("Apple", "Google", "Facebook", "Baidu", "partner"))
    folders = "/".join(choices.choice(("art", "cars", "toys")) for _ in range(3))
    query = choices.choice(("", f"&channel_id={choices.randrange(100)}"))
    extra = choices.choice((None, "cc", "cancel", "a,b", ""))
    return auction, bidder, price, channel, f"https://auctions.example/{folders}/item.htm?query=1{query}", extra
