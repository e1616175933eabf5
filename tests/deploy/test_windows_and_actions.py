"""A deploy reaches every key of a window and every running action, also those that no event comes for."""

from tests.deploy.shop import SHOP, Play, placed, shipped

TYPES = SHOP[: SHOP.index("correlations:")]
ORDERS = [placed(1, "a", customer="ann"), placed(2, "b", customer="bob")]


def counting(operator, window):
    query = f"SELECT customer, COUNT(*) AS n FROM Placed [{window}] GROUP BY customer"
    return {"app.yaml": TYPES, "app.sql": f"CREATE STREAM Seen AS {operator}({query});"}


def test_rows_leave_by_a_shorter_range():
    old, new = (counting("DSTREAM", f"RANGE {seconds} SECONDS") for seconds in (60, 9))
    assert Play(old, {5: new}, ORDERS).said == [(10, "ann", 1), (11, "bob", 1)]
    assert Play(old, {20: new}, ORDERS).said == [(20, "ann", 1), (20, "bob", 1)]


def test_rows_leave_at_the_new_slides():
    old, new = (counting("DSTREAM", f"RANGE 12 SECONDS SLIDE {seconds} SECONDS") for seconds in (4, 10))
    assert Play(old, {5: new}, ORDERS).said == [(20, "ann", 1), (20, "bob", 1)]


def test_every_key_is_given_at_each_slide_once_the_query_gives_its_whole_relation():
    old, new = (counting(operator, "RANGE 12 SECONDS SLIDE 4 SECONDS") for operator in ("DSTREAM", "RSTREAM"))
    assert Play(old, {5: new}, ORDERS).said == [(time, name, 1) for time in (8, 12) for name in ("ann", "bob")]


def waiting_for(variable):
    text = f"""
    ACTION job{{ one{{string}}, other{{string}} }} timeout 50 sec
      succeeds on {{ event shipped{{ order{{var {variable}}} }} }} END
    ON event placed{{ order{{var O}}, customer{{var C}} }} DO action job{{ one{{var O}}, other{{var C}} }} END"""
    return {"app.yaml": TYPES, "app.dura": text}


def test_running_actions_wait_by_the_key_of_the_new_version():
    one, other = waiting_for("One"), waiting_for("Other")
    events = [*ORDERS, placed(3, "c"), shipped(6, "a"), shipped(7, "bob"), placed(8, "d"), shipped(11, "a")]
    play = Play(one, {5: other, 10: one}, [*events, shipped(12, "d")])
    ends = [said[:2] for said, response in zip(play.said, play.responses, strict=True) if "Succ" in response.event[0]]
    assert ends == [(7, "b"), (11, "a"), (12, "d")]
