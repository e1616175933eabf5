"""Each of an operator's mistakes once. `make mistakes` makes a hundred, in a seeded order."""

import pytest

from tests.faults.mistakes import kinds
from tests.faults.mistakes.site import open_site


@pytest.mark.faults
@pytest.mark.timeout(900)
@pytest.mark.parametrize("part", [0, 1])
def test_each_mistake_shows_and_after_its_remedy_the_responses_are_those_of_run(tmp_path, part):
    with open_site(tmp_path, seed=part) as site:
        try:
            for mistake in kinds.ALL[part::2]:
                print(mistake.__name__)
                kinds.make(site, mistake)
            verdict = site.verdict()
        finally:
            print(site.worker.log)
    assert (verdict["missing"], verdict["surplus"]) == (0, 0) and verdict["responses"] > 500
