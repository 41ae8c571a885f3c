"""Runs the benchmark and prints its table. A missed target is shown; a wrong output fails."""

import argparse
import sys

from . import cases, changes, checkpoints, disks, lookup, nexmark, placement, upkeep
from .cases import INPUTS
from .engines import THREADS
from .measure import BenchmarkError
from .report import markdown

CASES = (
    cases.CASES
    | upkeep.CASES
    | changes.CASES
    | nexmark.CASES
    | checkpoints.CASES
    | lookup.CASES
    | disks.CASES
    | placement.CASES
)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "--rows",
        type=positive,
        default=cases.FULL_ROWS,
        help="sizes every case; default: %(default)s",
    )
    parser.add_argument("--repeats", type=positive, default=3, help="default: %(default)s")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, help="default: all")
    arguments = parser.parse_args()

    INPUTS.mkdir(parents=True, exist_ok=True)
    lines = []
    for name in arguments.cases:
        print(f"{name}:", file=sys.stderr)
        try:
            lines += CASES[name](arguments.rows, arguments.repeats)
        except BenchmarkError as error:
            sys.exit(f"bench: {error}")
    print(f"\n{arguments.rows:,} rows, {THREADS} cores, median of {arguments.repeats}.", end=" ")
    print("Every output matched its input.\n")
    print(markdown(lines))


if __name__ == "__main__":
    main()
