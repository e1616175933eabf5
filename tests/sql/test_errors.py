"""What `check` says of SQL. In each query, `§` stands where the error must point."""

import re
from pathlib import Path
from random import Random

import pytest

from tests.sql.harness import TYPES, compile_sql, drive, problems_of, seeds
from tests.sql.test_matches_against_backtracking import random_query
from tests.sql.test_standard_against_sqlite import LASTING, SETTINGS, UPDATING
from tests.sql.test_windows_against_sqlite import QUERIES, random_window

OF_QUERIES = {
    "SELECT k FORM §T": "is `FORM` meant to be FROM?",
    "SELECT k, §FROM T": "remove the comma",
    "SELECT k FROM T WHERE k = §'a": "not closed",
    "SELECT k FROM T WHERE v §== 1": "write `=`",
    "SELECT k FROM T WHERE §v = NULL": "IS NULL",
    "SELECT k FROM T §WHERE": "ends too soon",
    "SELECT k FROM T [RANGE 10§]": "a unit",
    "SELECT k FROM T [ROWS §0]": "from 1",
    "SELECT k FROM T [RANGE 1 DAY SLIDE §0 DAYS]": "cannot be zero",
    "SELECT k FROM §Tt": "did you mean `T`?",
    "SELECT §kk FROM T": "did you mean `k`?",
    "SELECT §x.k FROM T": "no stream, variable or column `x`",
    "SELECT k FROM T WHERE k = §AAA": "as in 'AAA'",
    "SELECT §lenght(k) AS n FROM T": "did you mean `LENGTH`?",
    "SELECT k FROM T WHERE §k > 1": "cannot compare text and long",
    "SELECT CASE WHEN §v THEN 1 END AS x FROM T": "must be true or false",
    "SELECT §v + 1 FROM T": "needs a name",
    "SELECT k, v AS §K FROM T": "two columns named",
    "SELECT §* FROM T [NOW] JOIN U [NOW] USING (k)": "two columns named `v`",
    "SELECT §v FROM T [NOW], U [NOW]": "write T.v or U.v",
    "SELECT 1 AS x FROM T [NOW], §T [NOW]": "in FROM twice",
    "SELECT §COUNT(*) AS n FROM T": "needs a window",
    "SELECT T.k FROM T [NOW] JOIN §U USING (k)": "needs a window",
    "§DSTREAM(SELECT k FROM T)": "needs a window",
    "SELECT §v, COUNT(*) AS n FROM T [NOW] GROUP BY k": "must be in GROUP BY",
    "SELECT k FROM T [NOW] WHERE §COUNT(*) > 1": "cannot be used here",
    "SELECT §SUM(k) AS s FROM T [NOW]": "needs numbers",
    "SELECT k FROM (SELECT k FROM T [ROWS 1]) §[ROWS 2]": "this is a relation",
    "SELECT §PREV(v) AS p FROM T": "only in MEASURES and DEFINE",
    "SELECT k FROM §Q": "reads itself",
    "SELECT T.k FROM T [NOW] §LEFT JOIN U [NOW] ON T.k = U.k": "an outer join of windows in brackets",
    "SELECT T.k FROM T LEFT JOIN §U ON T.k = U.k": "it would keep all rows of both sides",
    "SELECT T.k FROM T JOIN §U ON U.ROWTIME <= T.ROWTIME + 1 HOUR": "all rows of the right side",
    "SELECT k FROM T UNION §SELECT k FROM U": "UNION without ALL is not supported",
    "SELECT k FROM T UNION ALL §SELECT v FROM U": "`k` is long here, but text in an earlier branch",
    "SELECT k FROM T UNION ALL §SELECT k, v FROM U": "this gives 2 columns, and the first branch 1",
    "SELECT k FROM TUMBLE(TABLE T, DESCRIPTOR(§w), 1 HOUR)": "TUMBLE needs the time of its rows",
    "SELECT k FROM TABLE(§HOP(TABLE T, DESCRIPTOR(ROWTIME), 1 HOUR))": "DESCRIPTOR(ROWTIME), slide, size)",
    "SELECT k FROM §TUMBEL(TABLE T, DESCRIPTOR(ROWTIME), 1 HOUR)": "did you mean `TUMBLE`?",
    "SELECT k FROM §HOP(TABLE T, DESCRIPTOR(ROWTIME), 1 SECOND, 1 DAY)": "more than 10,000 windows",
    "SELECT k FROM CUMULATE(TABLE T, DESCRIPTOR(ROWTIME), 1 DAY, §1 HOUR)": "a whole number of steps",
    "SELECT §ROW_NUMBER() OVER (ORDER BY v) AS n FROM T": "nothing bounds the rows that this ranks",
    "SELECT §SUM(v) OVER (ORDER BY w) AS s FROM T": "in the order of its time only",
    "SELECT §LAG(v) OVER (PARTITION BY k ORDER BY ROWTIME) AS s FROM T": "warning: nothing bounds the state",
    "SELECT §LAG(v) AS s FROM T": "LAG needs OVER",
    "SELECT §LEAD(v) OVER (ORDER BY ROWTIME) AS s FROM T": "LAG looks back",
    "SELECT SUM(v) OVER §x AS s FROM T": "there is no window `x`",
    "SELECT k FROM T WHERE §LAG(v) OVER (ORDER BY ROWTIME) > 1": "OVER cannot be used here",
    "SELECT §ABS(v) FILTER (WHERE v > 1) AS s FROM T": "FILTER belongs after an aggregate",
    "SELECT T.k FROM T JOIN §U FOR SYSTEM_TIME AS OF ROWTIME ON T.k = U.k": "needs a business object",
    "SELECT x FROM T, UNNEST(§v) AS x": "UNNEST needs a list",
    "SELECT k FROM T §ORDER BY k": "is not supported",
    "SELECT k FROM T §LIMIT 1": "LIMIT is not supported",
    "SELECT k FROM T [RANGE §UNBOUNDED]": "nothing would bound its state",
    "SELECT k FROM T [ROWS 9 §SLIDE 3]": "is not supported",
    "SELECT §SUM(v) OVER (PARTITION BY k) AS s FROM T": "OVER needs ORDER BY",
    "SELECT k FROM T WHERE EXISTS (§SELECT k FROM U)": "a subquery outside FROM is not supported",
    "SELECT k FROM T [NOW] GROUP BY k, §TUMBLE(ROWTIME, 1 HOUR)": "TUMBLE needs a stream",
    "SELECT CAST(v AS §GEOMETRY) AS d FROM T": "is not supported",
}
OF_MATCHES = {
    "§PATERN (A)": "did you mean PATTERN?",
    "PATTERN (A) §PATTERN (B)": "given twice",
    "PATTERN (A $) §DURATION 1 SECOND": "DURATION does not go with `$`, or with NEXT in DEFINE",
    "PATTERN (A{3,§2})": "from 3",
    "§PATTERN (PERMUTE(A, B, C, D, E, F, G, H, I, J, K, L, M, N))": "too large",
    "§PATTERN ((){999999999})": "too large",
    "PATTERN (Down) DEFINE §Dwon AS v > 1": "did you mean `Down`?",
    "PATTERN (Down) DEFINE Down AS §Dwon.v > 1": "did you mean `Down`?",
    "PATTERN (A) DEFINE A AS v > 1, §a AS v > 2": "defined twice",
    "PATTERN (A) DEFINE A AS §FINAL SUM(v) > 1": "FINAL cannot be used in DEFINE",
    "§ALL MATCHES PATTERN (A) DEFINE A AS MATCH_NUMBER() > 1": "ALL MATCHES does not go with MATCH_NUMBER in DEFINE",
    "PATTERN (A B) DEFINE B AS SUM(A.v + B.§v) > 1": "the same pattern variable",
    "PATTERN (A) DEFINE A AS SUM(§PREV(v)) > 1": "cannot be used inside",
    "PATTERN (A) DEFINE A AS PREV(v, §w) > 1": "an offset is a whole number",
    "PATTERN (A) SUBSET S = (A, §B)": "no variable `B`",
    "ORDER BY §v PATTERN (A)": "anything but time is not supported",
    "AFTER MATCH SKIP TO FIRST §A PATTERN (A{2} B)": "first row of every match",
    "ALL MATCHES §AFTER MATCH SKIP PAST LAST ROW PATTERN (A)": "skips nothing",
    "PATTERN (A) WITHIN 1 DAY §DURATION 1 DAY": "exclude each other",
    "§PATTERN (A B+ C)": "warning: nothing bounds the state",
}
OF_FILES = {
    "§SELECT k FROM T": "needs a name",
    "CREATE STREAM §T AS SELECT k FROM U": "defined twice",
    "CREATE VIEW V AS SELECT k FROM T; CREATE STREAM §V AS SELECT k FROM U": "defined twice",
    "CREATE VIEW V AS SELECT §x FROM T; CREATE STREAM Q AS SELECT y FROM V": "no column `x`",
    "CREATE STREAM A AS SELECT k FROM T §CREATE STREAM B AS SELECT k FROM T": "needs a `;`",
    "CREATE §TABLE A (k VARCHAR)": "TABLE is not supported",
    "INSERT INTO §V SELECT k FROM T": "there is no event type `V`",
    "INSERT INTO §U SELECT k FROM T": "U requires `w`",
    "INSERT INTO §U SELECT k, 1 FROM T": "gives 2 columns for 3 attributes",
    "INSERT INTO U (k, §x) SELECT k, 1 FROM T": "U has no attribute `x`",
    "SET 'table.local-time-zone' = §'Berlin'": "is not a time zone",
    "SET §MAX_MATCHES = 5": "did you mean `MAX_OPEN_MATCHES`?",
    'CREATE STREAM Q AS SELECT §"late" AS x FROM T': "write 'late'",
    f"§CREATE STREAM Q AS SELECT {'NOT ' * 3000} TRUE AS x FROM T": "nested more than",
    f"CREATE STREAM Q AS SELECT §{'CASE ' * 30}v{' WHEN 1 THEN 1 WHEN 2 THEN 2 END' * 30} AS x FROM T": "too large",
}
CASES = OF_FILES | {f"CREATE STREAM Q AS {query}": words for query, words in OF_QUERIES.items()}
CASES |= {f"CREATE STREAM Q AS SELECT * FROM T MATCH_RECOGNIZE ({c})": words for c, words in OF_MATCHES.items()}


@pytest.mark.parametrize("marked", CASES, ids=lambda marked: CASES[marked])
def test_one_error_at_its_place(marked):
    (problem,) = problems_of(marked.replace("§", ""))
    assert CASES[marked] in str(problem)
    assert (Path(problem.place.file).name, problem.place.line) == ("app.sql", 1)
    assert problem.place.column == marked.index("§") + 1


def test_all_errors_come_in_one_pass_and_none_follows_from_another():
    sql = """CREATE STREAM A AS SELECT FROM;
    CREATE STREAM B AS SELECT x,
      y FROM T
      WHERE z;
    CREATE STREAM C AS SELECT nothing FROM A"""
    yaml = TYPES + "rules: {r: {event: B, then: [{emit: U}]}}\nservices: {s: {rules: [A, B]}}"
    assert [problem.place.line for problem in problems_of(sql, yaml)] == [1, 2, 3, 4]


def test_views_cannot_multiply_or_nest_without_end():
    for tables in ("V{0} a JOIN V{0} b USING (k)", "V{0}"):
        views = "".join(f"CREATE VIEW V{n + 1} AS SELECT k FROM {tables.format(n)};" for n in range(1200))
        (problem,) = problems_of("CREATE VIEW V0 AS SELECT k FROM T [ROWS 1];" + views)
        assert "reads more than 64" in problem.message


@pytest.mark.parametrize("seed", seeds(20))
def test_mutated_text_is_refused_with_a_place_or_runs(seed):
    random = Random(seed)
    texts = [random_query(random, further=seed % 2)[0] for _ in range(3)] + random.sample(sorted(CASES), 3)
    for query in random.sample(QUERIES, 3):
        texts.append("CREATE STREAM Q AS " + query.format(*(random_window(random, False) for _ in range(3))))
    texts += [f"{SETTINGS} CREATE STREAM Q AS {query}" for query in random.sample([*LASTING, *UPDATING], 6)]
    words = [re.findall(r"'[^']*'|\w+|\S", text.replace("§", ""))[:300] for text in texts]
    others = [word for text in words for word in text] + [
        "NULL",
        "*",
        "1e999",
        "1.5",
        "'",
        '"x"',
        "\0",
        "é",
        "$p",
        "\n",
    ]
    events = [(n // 2, "TU"[n % 3 == 0], ["a", None][n % 5 == 0], [n % 4, None][n % 7 == 0], n) for n in range(12)]
    for _ in range(40):
        mutated = list(random.choice(words))
        for _ in range(random.choice([1, 1, 2, 4])):
            at = random.randrange(len(mutated))
            mutated[at : at + random.randrange(2)] = random.sample(others, random.randrange(2))
        print(sql := re.sub(r"(?<=[<>{-]) (?=[=>}-])", "", " ".join(mutated)))
        problems = problems_of(sql)
        assert all(problem.place.line and str(problem) for problem in problems)
        if all(problem.severity == "warning" for problem in problems):
            drive(compile_sql(sql), events, until=20, close=True)
