"""Run many draws against the oracle: python -m tests.campaign --draws 2000."""

import argparse
import collections
import functools
import sys
from concurrent.futures import ProcessPoolExecutor

from tests.campaign import distributions, fits

CAMPAIGNS = {
    "classifier": functools.partial(fits.verdict, fits.fit_classifier, is_large=False),
    "classifier-large": functools.partial(fits.verdict, fits.fit_classifier, is_large=True),
    "ranker": functools.partial(fits.verdict, fits.fit_ranker, is_large=False),
    "ranker-large": functools.partial(fits.verdict, fits.fit_ranker, is_large=True),
    "distribution": distributions.verdict,
}
HARMLESS = ("right", "separated", "infeasible", "unfinished")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CAMPAIGNS), help=", ".join(CAMPAIGNS))
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    seeds, n_faults = range(arguments.first, arguments.first + arguments.draws), 0
    with ProcessPoolExecutor() as pool:
        for name in arguments.names:
            tally = collections.Counter()
            for seed, found in zip(seeds, pool.map(CAMPAIGNS[name], seeds, chunksize=5), strict=True):
                tally[found.split(":")[0]] += 1
                n_faults += found not in HARMLESS
                if found not in HARMLESS[:-1]:
                    print(f"{name} {seed}: {found}", flush=True)
            print(f"{name}: {dict(tally)}", flush=True)
    return n_faults > 0


if __name__ == "__main__":
    sys.exit(main())
