"""Random patterns give the matches of a backtracking matcher, at the same steps, on any cluster."""

from collections import Counter
from random import Random

import pytest

from rejoinder.model.problems import InvalidApplication
from rejoinder.notations.sql.operators import open_matches
from tests.sql.backtracking import Query, TooSlow, recognize
from tests.sql.harness import assert_same_on_clusters, compile_sql, drive, plain, seeds

UNTIL = 45


def picked(match, variables, index):
    """The position of the row that FIRST (index from 0) or LAST (from -1) picks."""
    positions = [position for position, variable, _ in match if variable in variables]
    return positions[index] if -len(positions) <= index < len(positions) else None


def at(rows, match, variables, index, back=0):
    position = picked(match, variables, index)
    row = None if position is None else rows.get(position - back)
    return row and row["v"]


def label(match, variables, index, back=0, whole=None):
    """CLASSIFIER, as a number."""
    position = picked(match, variables, index)
    labels = {at + back: "ABC".index(variable) for at, variable, _ in whole or match}
    return labels.get(position)


def numbered(classifier):
    return f"CASE {classifier} WHEN 'A' THEN 0 WHEN 'B' THEN 1 WHEN 'C' THEN 2 END"


def mixed(rows, match, variables, back, whole):
    value = at(rows, match, variables, -1, back)
    return None if value is None else value + (label(match, variables, -1, back, whole) == 0)


def further_terms(name, variables):
    """Those that look ahead, and those of CLASSIFIER and MATCH_NUMBER. Measures pass the whole match too."""
    dot, classifier = f"{name}." if name else "", f"CLASSIFIER({name})"
    plus = f"{dot}v + CASE WHEN {classifier} = 'A' THEN 1 ELSE 0 END"
    return {
        f"NEXT({dot}v)": lambda r, m, w=None: at(r, m, variables, -1, -1),
        f"NEXT(FIRST({dot}v), 2)": lambda r, m, w=None: at(r, m, variables, 0, -2),
        f"NEXT(LAST({dot}v, 1), 3)": lambda r, m, w=None: at(r, m, variables, -2, -3),
        numbered(classifier): lambda r, m, w=None: label(m, variables, -1),
        numbered(f"FIRST({classifier})"): lambda r, m, w=None: label(m, variables, 0),
        numbered(f"PREV({classifier}, 2)"): lambda r, m, w=None: label(m, variables, -1, 2, w),
        numbered(f"PREV(FIRST({classifier}, 1))"): lambda r, m, w=None: label(m, variables, 1, 1, w),
        numbered(f"NEXT({classifier})"): lambda r, m, w=None: label(m, variables, -1, -1, w),
        numbered(f"NEXT(FIRST({classifier}), 2)"): lambda r, m, w=None: label(m, variables, 0, -2, w),
        f"PREV({plus})": lambda r, m, w=None: mixed(r, m, variables, 1, w),
        f"NEXT({plus})": lambda r, m, w=None: mixed(r, m, variables, -1, w),
        f"COUNT(DISTINCT {classifier})": lambda r, m, w=None: len({v for _, v, _ in m if v in variables}),
        "MATCH_NUMBER() % 3": lambda r, m, w=None: r.number % 3,
        f"MAX({dot}v + MATCH_NUMBER() % 2)": lambda r, m, w=None: max(
            (v + r.number % 2 for v in values(r, m, variables)), default=None
        ),
    }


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


def random_pattern(random, depth, anchors):
    kind = random.choice(
        ["seq", "seq", "alt", "repeat", "repeat", "permute", "exclude", "variable"] if depth else ["variable"]
    )
    if kind == "variable":
        return random.choice("ABC" * 5 + "^$" * anchors)
    if kind == "repeat":
        least, most = random.choice([(0, None), (1, None), (1, None), (0, 1), (2, None), (1, 3), (2, 2), (0, 2)])
        return kind, random_pattern(random, depth - 1, anchors), least, most, random.random() < 0.3
    count = 1 if kind == "exclude" else random.choice([2, 2, 3])
    return kind, [random_pattern(random, random.randrange(depth), anchors) for _ in range(count)]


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


def random_query(random, further):
    """With `further` it looks ahead, has anchors, and reads more of CLASSIFIER and MATCH_NUMBER."""
    parts = [random_pattern(random, random.randrange(3), further) for _ in range(random.randint(1, 3))]
    pattern = "seq", parts if set(written(("seq", parts))) & set("ABC") else [*parts, "A"]
    text = written(pattern)
    used = sorted(set(text) & set("ABC"))
    subset = random.sample(used, min(2, len(used)))
    known, more = {}, {}
    for name, variables in (("", used), ("S", subset), *zip(used, used, strict=True)):
        known |= terms(name, variables)
        more |= further_terms(name, variables) if further else {}
    defined = {variable: random_condition(random, known | more) for variable in used if random.random() < 0.85}
    running, final = (
        random.choice(list(known | more)),
        random.choice([term for term in known if "(" in term and "PREV" not in term]),
    )

    def measures(rows, so_far, whole):
        first = more[running](rows, so_far, whole) if running in more else known[running](rows, so_far)
        return first, known[final](rows, whole), [variable for _, variable, _ in so_far] or None

    query = Query(pattern, {variable: pair[1] for variable, pair in defined.items()}, measures)
    conditions = str([pair[0] for pair in defined.values()])
    query.numbered = random.random() < 0.3 or "MATCH_NUMBER" in conditions + running
    standard = "$" in text or "NEXT" in conditions or "MATCH_NUMBER" in conditions
    query.all_matches = not standard and random.random() < 0.15
    ending = random.choice(["", "WITHIN", "WITHIN", "WITHIN", *["DURATION", "DURATION MULTIPLES OF"] * (not standard)])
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


def comparing_query(random):
    """Every row starts a match, and later rows are compared with its first."""
    signs = {"<": int.__lt__, "<=": int.__le__, ">": int.__gt__, "=": int.__eq__, "<>": int.__ne__}
    pattern = "seq", ["A", ("repeat", random.choice(["B", ("alt", ["B", "C"])]), 1, 4, random.random() < 0.3), "C"]
    skip, earlier = random.choice(["PAST LAST ROW", "TO NEXT ROW"]), random.choice(["A.v", "FIRST(v)"])
    chosen = {variable: (random.choice(list(signs)), random.randrange(3)) for variable in random.choice(["C", "BC"])}

    def condition(sign, plus):
        return lambda r, m: (
            None not in (pair := (r[m[-1][0]]["v"], r[m[0][0]]["v"])) and signs[sign](pair[0], pair[1] * 2 - plus)
        )

    conditions = {variable: condition(*choice) for variable, choice in chosen.items()}
    query = Query(
        pattern,
        conditions,
        lambda r, m, _: (r[m[0][0]]["w"], len(m), None),
        skip=("PAST" if "PAST" in skip else "NEXT",),
        within=6,
    )
    defined = ", ".join(f"{variable} AS v {sign} {earlier} * 2 - {plus}" for variable, (sign, plus) in chosen.items())
    sql = f"""CREATE STREAM M AS SELECT k, NULL AS w, 0 AS n, a, b, NULL AS c FROM T MATCH_RECOGNIZE (
      PARTITION BY k MEASURES A.w AS a, COUNT(*) AS b AFTER MATCH SKIP {skip}
      PATTERN {written(pattern)} WITHIN 6 SECONDS DEFINE {defined})"""
    return sql, query


def random_case(seed):
    random = Random(seed)
    while True:
        sql, query = comparing_query(random) if seed % 10 == 0 else random_query(random, further=seed % 2)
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


@pytest.mark.parametrize("seed", seeds(300))
def test_matches_are_those_of_backtracking(seed, tiny_chunks, monkeypatch):
    monkeypatch.setattr(open_matches, "FEW", seed // 2 % 3)
    sql, compiled, events, close, expected = random_case(seed)
    print(sql, *events, sep="\n")
    found, faults = {}, Counter()
    for time, kind, *values in plain(drive(compiled, events, UNTIL, close, partitions=1 + seed // 2 % 2)[0]):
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
def test_the_cap_costs_the_same_matches_after_a_restore(seed, tiny_chunks, monkeypatch):
    monkeypatch.setattr(open_matches, "FEW", 1)
    sql, _, events, _, _ = random_case(seed)
    assert_same_on_clusters(compile_sql(f"SET MAX_OPEN_MATCHES = {1 + seed % 3}; {sql}"), events, UNTIL, seed)
