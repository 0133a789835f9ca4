"""Measure the launcher against the bare and the hand-tuned engines. Prints Markdown."""

import argparse
import itertools
import sys

from bench import planning, starts, threads
from bench.pods import TRIALS
from lab.pod import why_no_pods


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="`planning`, `threads`, or part of a pod's name")
    options = parser.parse_args()
    trials = [trial for trial in TRIALS if options.only in str(trial)]
    has_threads = options.only in ("", "threads")
    if (trials or has_threads) and (obstacle := why_no_pods()):
        sys.exit(f"the pods cannot be measured: this {obstacle}. Try --only planning")
    if not trials and options.only not in ("planning", "threads"):
        parser.error(f"no pod's name has {options.only!r}")
    planning.compile_launcher()
    for line in itertools.chain(
        starts.report(trials, options.rounds) if trials else (),
        threads.report(options.rounds) if has_threads else (),
        planning.report(options.rounds) if options.only in ("", "planning") else (),
    ):
        print(line, flush=True)


main()
