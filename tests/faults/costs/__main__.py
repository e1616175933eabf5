"""Measures what failures cost, at the default settings: python -m tests.faults.costs [NAME…]

Each measurement prints its figures beside its limit. Exit 1 if one is past it.
"""

import sys
import tempfile
from pathlib import Path

from tests.faults.costs import backlogs, pauses, state
from tests.faults.run import own_cluster


def main():
    every = [pauses.timers, pauses.take_over, pauses.standbys, pauses.rescale, pauses.deploy]
    every += [state.restore, state.large_state, backlogs.memory]
    measurements = {measure.__name__: measure for measure in every}
    if unknown := set(sys.argv[1:]) - measurements.keys():
        sys.exit(f"there is no measurement {unknown.pop()}; there are {', '.join(measurements)}")
    holds = True
    for name in sys.argv[1:] or measurements:
        with tempfile.TemporaryDirectory(prefix="rejoinder-costs-") as folder, own_cluster(Path(folder)) as cluster:
            holds &= measurements[name](cluster, Path(folder))
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
