"""Run one of the launcher's own commands, or else treat the command line as a start."""

import io
import os
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module

from entrypoint import __version__, launch
from entrypoint.core import codes, report
from entrypoint.core.errors import WRONG_CALL, ProgramError, UsageError
from entrypoint.core.finding import Finding
from entrypoint.engines.recognition import LINKED
from entrypoint.util.masking import find_secrets, mask, printable

# Each module has a function `run(args, env)`, which returns the exit status. Only the module
# of the requested command is imported, so that a start spends no time on any of them.
COMMAND_MODULES = {
    "plan": "entrypoint.commands.plan",
    "check": "entrypoint.commands.check.command",
    "rehearse": "entrypoint.commands.rehearse.command",
    "fit": "entrypoint.commands.fit.command",
    "diagnose": "entrypoint.commands.diagnose.command",
    "snapshot": "entrypoint.commands.snapshot",
    "health": "entrypoint.commands.health",
    "status": "entrypoint.commands.status",
    "prepare": "entrypoint.commands.prepare",
    "copy-to": "entrypoint.commands.copy_to",
    "explain": "entrypoint.commands.explain",
}


def main(argv: Sequence[str]) -> int:
    """Return the exit status. A start that goes ahead execs the engine, so it never returns."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # The locale may be ASCII.
        sys.stdout.reconfigure(errors="backslashreplace")
    env, args = launch.original_environment(), list(argv[1:])
    # The launcher may be called through a link that has an engine's name.
    if (called_as := os.path.basename(argv[0])) in LINKED:
        args.insert(0, called_as)
    command = args[0] if args else ""
    try:
        return _dispatch(command, args, env)
    except (UsageError, ProgramError) as problem:
        line = printable(mask(str(problem), find_secrets(args, env)))
        print(f"llm-entrypoint: {line}", file=sys.stderr)
        if command not in COMMAND_MODULES:
            report.write_termination_log([Finding(codes.EXEC, "error", line)])
        return problem.status if isinstance(problem, ProgramError) else WRONG_CALL


def _dispatch(command: str, args: Sequence[str], env: Mapping[str, str]) -> int:
    if command in COMMAND_MODULES:
        status: int = import_module(COMMAND_MODULES[command]).run(args[1:], env)
        return status
    if command in ("-h", "--help"):
        from entrypoint.commands.overview import overview

        report.show(overview())
        return 0
    if command == "--version":
        report.show(f"llm-entrypoint {__version__}")
        return 0
    from entrypoint.start import start

    return start(args, env)
