"""Run `check`: plan the manifests, print the outcome, and choose the exit status."""

import contextlib
import gc
import sys
import tempfile
from collections.abc import Mapping, Sequence

from entrypoint.commands.check.container_machine import Hardware
from entrypoint.commands.check.outcome import CheckRun, check_paths
from entrypoint.commands.check.output.formats import FORMATS
from entrypoint.commands.check.output.remarks import safe
from entrypoint.commands.check.planning import Context
from entrypoint.commands.check.stand_ins import StandIns
from entrypoint.commands.options import FAIL_ON, parse_options
from entrypoint.core import codes
from entrypoint.core.errors import REFUSED, WRONG_CALL, UsageError
from entrypoint.core.report import show
from entrypoint.engines.machine_source import machine_named
from entrypoint.machine.gpu.catalogue import parse_cards
from entrypoint.util.words import suggestion

# Nearly every object of a run lives until its end, so the garbage collections that Python would
# make after every 700 allocations find almost nothing.
ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


def run(args: Sequence[str], env: Mapping[str, str]) -> int:
    options = parse_options("check", args)
    stand_ins = StandIns(options.model, options.hub)
    hardware, skip = _hardware(options.machine, options.gpu), _skipped_codes(options.skip)
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    with tempfile.TemporaryDirectory() if options.hub else contextlib.nullcontext() as hub_cache:
        outcome = check_paths(options.paths, Context(hardware, stand_ins, skip, env, hub_cache))
    for name in sorted(stand_ins.unused):
        print(safe(f"llm-entrypoint: --model {name}= matches no container"), file=sys.stderr)
    show(FORMATS[options.format](outcome, options.quiet))
    return _exit_status(outcome, options.fail_on)


def _hardware(machine_file: str | None, gpu: str | None) -> Hardware:
    node = machine_named(machine_file)
    return Hardware(node) if gpu is None else Hardware(node, *parse_cards(gpu))


def _skipped_codes(given: Sequence[str]) -> tuple[str, ...]:
    """Return the codes that `--skip` names, either in full or by their first words."""
    skipped: list[str] = []
    for word in " ".join(given).lower().replace(",", " ").split():
        if not (named := codes.codes_named(word)):
            hint = suggestion(
                word, codes.SKIPPABLE, "look a code up with `llm-entrypoint explain CODE`"
            )
            raise UsageError(f"--skip names {word}, which is not the code of a finding; {hint}")
        skipped += named
    return tuple(skipped)


def _exit_status(outcome: CheckRun, fail_on: str) -> int:
    """Return the exit status. Each level of `--fail-on` includes the levels before it.

    If nothing fails at that level, an invalid document in a file that names an engine still counts
    as a wrong call.
    """
    totals = outcome.totals
    broken = [each for each in outcome.unread if each.is_broken]
    counts = (totals["refused"], totals["warned"] + len(broken), totals["not_checked"])
    if any(counts[: FAIL_ON.index(fail_on) + 1]):
        return REFUSED
    return WRONG_CALL if any(each.names_engine for each in broken) else 0
