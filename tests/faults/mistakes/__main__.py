"""A seeded run of an operator's mistakes: python -m tests.faults.mistakes

Exit 1 unless each shows, and after its remedy the committed responses are exactly those of `rejoinder run`, apart from
events whose loss was reported. The logs of a run that fails are kept.
"""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.faults.mistakes import kinds
from tests.faults.mistakes.site import open_site


def main():
    by_name = {mistake.__name__: mistake for mistake in kinds.ALL}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--mistakes", type=int, default=100)
    parser.add_argument("--only", action="append", choices=by_name, help="make only this kind; repeat it")
    options, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="rejoinder-mistakes-"))
    print(f"logs are in {folder}", flush=True)
    began, choices, deck = time.monotonic(), options.only or list(by_name), []
    with open_site(folder, options.seed) as site:
        for number in range(1, options.mistakes + 1):
            deck = deck or site.rng.sample(choices, len(choices))
            print(f"{time.monotonic() - began:5.0f} s  {number:3}  {deck[-1]}", flush=True)
            kinds.make(site, by_name[deck.pop()])
        verdict = site.verdict()
    print(
        f"seed {options.seed}: {options.mistakes} mistakes, {verdict['responses']} responses; {verdict['missing']} "
        f"missing, {verdict['surplus']} repeated or wrong; {site.lost_events} events were lost and reported"
    )
    if verdict["missing"] or verdict["surplus"]:
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
