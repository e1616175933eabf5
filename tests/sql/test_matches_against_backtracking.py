"""Random patterns give the matches of a backtracking matcher, at the same steps, on any cluster."""

from collections import Counter
from random import Random

import pytest

from rejoinder.model.problems import InvalidApplication
from tests.sql.backtracking import Query, TooSlow, recognize
from tests.sql.harness import assert_same_on_clusters, compile_sql, drive, plain, seeds

UNTIL = 45


def at(rows, match, variables, index, back=0):
    """`v` of the row that FIRST (index from 0) or LAST (from -1) picks, or of one before that."""
    positions = [position for position, variable, _ in match if variable in variables]
    if not -len(positions) <= index < len(positions) or positions[index] < back:
        return None
    return rows[positions[index] - back]["v"]


def values(rows, match, variables):
    found = (rows[position]["v"] for position, variable, _ in match if variable in variables)
    return [value for value in found if value is not None]


def terms(name, variables):
    """Whole numbers that a match so far can tell, as SQL and as Python."""
    dot = f"{name}." if name else ""
    return {
        f"{dot}v": lambda r, m: at(r, m, variables, -1),
        f"LAST({dot}v, 1)": lambda r, m: at(r, m, variables, -2),
        f"FIRST({dot}v)": lambda r, m: at(r, m, variables, 0),
        f"FIRST({dot}v, 1)": lambda r, m: at(r, m, variables, 1),
        f"PREV({dot}v)": lambda r, m: at(r, m, variables, -1, 1),
        f"PREV(FIRST({dot}v), 2)": lambda r, m: at(r, m, variables, 0, 2),
        f"COUNT({dot}*)": lambda r, m: sum(variable in variables for _, variable, _ in m),
        f"COUNT(DISTINCT {dot}v)": lambda r, m: len(set(values(r, m, variables))),
        f"SUM({dot}v)": lambda r, m: sum(found) if (found := values(r, m, variables)) else None,
        f"MAX({dot}v)": lambda r, m: max(values(r, m, variables), default=None),
    }


def random_pattern(random, depth):
    kind = random.choice(
        ["seq", "seq", "alt", "repeat", "repeat", "permute", "exclude", "variable"] if depth else ["variable"]
    )
    if kind == "variable":
        return random.choice("ABC")
    if kind == "repeat":
        least, most = random.choice([(0, None), (1, None), (1, None), (0, 1), (2, None), (1, 3), (2, 2), (0, 2)])
        return kind, random_pattern(random, depth - 1), least, most, random.random() < 0.3
    count = 1 if kind == "exclude" else random.choice([2, 2, 3])
    return kind, [random_pattern(random, random.randrange(depth)) for _ in range(count)]


def written(pattern):
    if isinstance(pattern, str):
        return pattern
    if pattern[0] == "repeat":
        _, part, least, most, reluctant = pattern
        sign = {(0, None): "*", (1, None): "+", (0, 1): "?", (2, 2): "{2}", (0, 2): "{,2}"}.get((least, most))
        return f"({written(part)}){sign or f'{{{least},{most or str()}}}'}{'?' * reluctant}"
    opening, between, closing = {
        "seq": ("(", " ", ")"),
        "alt": ("(", " | ", ")"),
        "permute": ("PERMUTE(", ", ", ")"),
        "exclude": ("{- ", "", " -}"),
    }[pattern[0]]
    return opening + between.join(map(written, pattern[1])) + closing


def random_condition(random, known):
    constant = random.randrange(4)
    if random.random() < 0.1:
        return "PREV(CLASSIFIER()) IS DISTINCT FROM 'A'", lambda r, m: len(m) < 2 or m[-2][1] != "A"
    left = random.choice(["v", "v", random.choice(list(known))])
    right = random.choice([str(constant), random.choice(list(known))])
    sign, holds = random.choice([("<=", int.__le__), (">=", int.__ge__), ("<>", int.__ne__)])
    lenient = random.random() < 0.5

    def condition(rows, match):
        a, b = (known[side](rows, match) if side in known else constant for side in (left, right))
        return lenient if a is None or b is None else holds(a, b)

    return f"COALESCE({left} {sign} {right}, TRUE)" if lenient else f"{left} {sign} {right}", condition


def random_query(random):
    pattern = "seq", [random_pattern(random, random.randrange(3)) for _ in range(random.randint(1, 3))]
    text = written(pattern)
    used = sorted(set(text) & set("ABC"))
    subset = random.sample(used, min(2, len(used)))
    known = terms("", used) | terms("S", subset)
    for variable in used:
        known |= terms(variable, variable)
    defined = {variable: random_condition(random, known) for variable in used if random.random() < 0.85}
    running, final = (
        random.choice(list(known)),
        random.choice([term for term in known if "(" in term and "PREV" not in term]),
    )

    def measures(rows, so_far, whole):
        return known[running](rows, so_far), known[final](rows, whole), [variable for _, variable, _ in so_far] or None

    query = Query(pattern, {variable: pair[1] for variable, pair in defined.items()}, measures)
    query.numbered, query.all_matches = random.random() < 0.3, random.random() < 0.15
    ending = random.choice(["", "WITHIN", "WITHIN", "WITHIN", "DURATION", "DURATION MULTIPLES OF"])
    span = random.choice([1, 2, 3, 6])
    query.within, query.duration = span if ending == "WITHIN" else None, span if "DURATION" in ending else None
    query.multiples = "MULTIPLES" in ending
    unmatched = ["WITH"] * (not query.duration and not query.all_matches and "{-" not in text)
    query.rows = random.choice(["ONE", "ONE", "SHOW", "OMIT", *unmatched])
    target, variables = random.choice([("S", subset), (used[-1], used[-1])])
    skips = {"PAST LAST ROW": ("PAST",), "TO NEXT ROW": ("NEXT",)}
    skips |= random.choice([{}, {f"TO FIRST {target}": ("FIRST", variables)}, {f"TO {target}": ("LAST", variables)}])
    skip, query.skip = random.choice(list(skips.items())) if not query.all_matches else ("", ("NEXT",))
    rows = {"SHOW": "SHOW EMPTY MATCHES", "OMIT": "OMIT EMPTY MATCHES", "WITH": "WITH UNMATCHED ROWS"}.get(query.rows)
    sql = f"""CREATE STREAM M AS SELECT k, {"w" if rows else "NULL AS w"}, n, a, b, c FROM T MATCH_RECOGNIZE (
      PARTITION BY k
      MEASURES {"MATCH_NUMBER()" if query.numbered else 0} AS n, {running} AS a, FINAL {final} AS b,
        ARRAY_AGG(CLASSIFIER()) AS c
      {f"ALL ROWS PER MATCH {rows}" if rows else ""} {f"AFTER MATCH SKIP {skip}" if skip else "ALL MATCHES"}
      PATTERN {text} {ending and f"{ending} {span} SECONDS"}
      SUBSET S = ({", ".join(subset)})
      {"DEFINE" * bool(defined)} {", ".join(f"{variable} AS {pair[0]}" for variable, pair in defined.items())})"""
    return sql, query


def random_case(seed):
    random = Random(seed)
    while True:
        sql, query = random_query(random)
        times, close = sorted(random.choices(range(UNTIL - 15, UNTIL - random.randrange(3)), k=22)), seed % 3 == 0
        rows = [
            {
                "time": time,
                "k": random.choice(["a", "a", "b", None]),
                "v": random.choice([0, 1, 2, 3] * 4 + [None]),
                "w": w,
            }
            for w, time in enumerate(times)
        ]
        try:
            expected = recognize(query, rows, UNTIL, close)
            if expected:
                return sql, compile_sql(sql), [(r["time"], "T", r["k"], r["v"], r["w"]) for r in rows], close, expected
        except TooSlow:
            continue
        except InvalidApplication as invalid:
            assert [problem.message for problem in invalid.problems if problem.severity == "error"] == [
                "this is the first row of every match"
            ], sql


@pytest.mark.parametrize("seed", seeds(200))
def test_matches_are_those_of_backtracking(seed, tiny_chunks):
    sql, compiled, events, close, expected = random_case(seed)
    print(sql, *events, sep="\n")
    found, faults = {}, Counter()
    for time, kind, *values in plain(drive(compiled, events, UNTIL, close, partitions=1 + seed % 2)[0]):
        if kind == "dead letter":
            faults[time] += 1
        else:
            key, w, number, *measures = values
            found.setdefault(key, []).append((time, w, number, None if number is None else tuple(measures)))
    assert faults == Counter(row[0] for rows in expected.values() for row in rows if row[1] == "dead letter")
    matches = {key: [row for row in rows if row[1] != "dead letter"] for key, rows in expected.items()}
    assert found == {key: rows for key, rows in matches.items() if rows}
    assert_same_on_clusters(compiled, events, UNTIL, seed)


@pytest.mark.parametrize("seed", seeds(24))
def test_the_cap_costs_the_same_matches_after_a_restore(seed, tiny_chunks):
    sql, _, events, _, _ = random_case(seed)
    assert_same_on_clusters(compile_sql(f"SET MAX_OPEN_MATCHES = {1 + seed % 3}; {sql}"), events, UNTIL, seed)
