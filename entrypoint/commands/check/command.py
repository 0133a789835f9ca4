"""`llm-entrypoint check`: its options and its exit status."""

import argparse
import contextlib
import gc
import sys
import tempfile
from collections.abc import Mapping, Sequence
from typing import NoReturn

from entrypoint.commands.check.container_machine import Hardware
from entrypoint.commands.check.outcome import CheckRun, check_paths
from entrypoint.commands.check.output.formats import FORMATS
from entrypoint.commands.check.output.remarks import safe
from entrypoint.commands.check.planning import Context
from entrypoint.commands.check.stand_ins import StandIns
from entrypoint.core import codes
from entrypoint.core.errors import UsageError
from entrypoint.core.report import show
from entrypoint.engines.machine_source import read_machine_file
from entrypoint.machine.facts import Machine
from entrypoint.machine.gpu.catalogue import parse_cards
from entrypoint.util.documents import DocumentError
from entrypoint.util.words import suggestion

UNREADABLE, FAILED = 2, 78
# Nearly all that a run makes lives to its end, so Python's default of 700 searches in vain.
ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000
FAIL_ON = ("error", "warning", "unchecked")  # each takes in those before it


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"check: {message}; see `llm-entrypoint --help`")


def _options(args: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("paths", nargs="+", metavar="PATH")
    parser.add_argument("--format", choices=FORMATS, default="text")
    parser.add_argument("--json", dest="format", action="store_const", const="json")
    parser.add_argument("--fail-on", choices=FAIL_ON, default=FAIL_ON[0])
    parser.add_argument("--skip", action="append", default=[])
    parser.add_argument("--model", action="append", default=[])
    parser.add_argument("--quiet", action="store_true")
    parser.add_argument("--hub", action="store_true")
    parser.add_argument("--machine")
    parser.add_argument("--gpu")
    return parser.parse_intermixed_args(args)


def run(args: Sequence[str], env: Mapping[str, str]) -> int:
    options = _options(args)
    stand_ins = StandIns(options.model, options.hub)
    hardware, skip = _hardware(options.machine, options.gpu), _codes(options.skip)
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    with tempfile.TemporaryDirectory() if options.hub else contextlib.nullcontext() as kept:
        outcome = check_paths(options.paths, Context(hardware, stand_ins, skip, env, kept))
    for name in sorted(stand_ins.unused):
        print(safe(f"llm-entrypoint: --model {name}= matches no container"), file=sys.stderr)
    show(FORMATS[options.format](outcome, options.quiet))
    return _status(outcome, options.fail_on)


def _hardware(machine_file: str | None, gpu: str | None) -> Hardware:
    try:
        node = Machine() if machine_file is None else read_machine_file(machine_file)
    except DocumentError as problem:
        raise UsageError(str(problem)) from None
    return Hardware(node) if gpu is None else Hardware(node, *parse_cards(gpu))


def _codes(given: Sequence[str]) -> tuple[str, ...]:
    skipped: list[str] = []
    for word in " ".join(given).lower().replace(",", " ").split():
        if not (named := codes.codes_named(word)):
            hint = suggestion(word, codes.ALL, "`llm-entrypoint explain CODE` tries a code")
            raise UsageError(f"--skip names {word}, which is no finding's code; {hint}")
        skipped += named
    return tuple(skipped)


def _status(outcome: CheckRun, fail_on: str) -> int:
    totals = outcome.totals
    broken = [each for each in outcome.unread if each.is_broken]
    counts = (totals["refused"], totals["warned"] + len(broken), totals["not_checked"])
    if any(counts[: FAIL_ON.index(fail_on) + 1]):
        return FAILED
    return UNREADABLE if any(each.names_engine for each in broken) else 0
