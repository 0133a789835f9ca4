"""Run or search the installed llama-server to confirm a suspected problem with a start."""

import glob
import mmap
import os
import re
from collections.abc import Iterable, Mapping, Sequence

from entrypoint.core.certainty import Known, fact, unknown
from entrypoint.engines.llama.arguments.grammar import LlamaDraft
from entrypoint.engines.llama.install.probe import PROBE_SECONDS, without_settings
from entrypoint.machine import programs
from entrypoint.request.arguments import Option
from entrypoint.util.deadline import running

# The official image, conda and Debian keep the libraries in these folders, relative to the program.
LIBRARY_FOLDERS = (".", "../lib", "../lib/*/llama")
_LOADED = re.compile(r"(?m)=> (/.*) \(0x")


def _program(draft: LlamaDraft) -> str:
    return programs.executable(draft.program[0], draft.env, is_engine=True)


def _run(draft: LlamaDraft, arguments: Sequence[str], extra_env: Mapping[str, str]) -> str:
    """Return what llama-server prints for these arguments, or nothing if it cannot be run."""
    argv = [_program(draft), *draft.program[1:], *arguments]
    try:
        with running(argv, {**without_settings(draft.env), **extra_env}, PROBE_SECONDS) as output:
            return output()
    except OSError:
        return ""


def parser_rejects(draft: LlamaDraft, option: Option) -> Known:
    """Say whether llama-server's own parser rejects the option.

    No server starts, because --version ends the run as soon as the parser reaches it.
    """
    output = _run(draft, (option.name, *option.values, "--version"), {})
    is_rejected = "error while handling argument" in output
    if is_rejected or re.search(r"(?m)^version: ", output):
        return fact("llama-server's own parser was asked", is_rejected)
    return unknown("llama-server's parser gave no answer")


def listed_tools(draft: LlamaDraft) -> list[str] | None:
    """Return the tools that --help lists for --tools, or None if it has no such list."""
    listed = re.search(r"available tools: (\w+(?:,\s+\w+)*)", _run(draft, ("--help",), {}))
    return re.findall(r"\w+", listed[1]) if listed else None


def library_lacks(draft: LlamaDraft, library: str, name: str, always: Sequence[str]) -> bool:
    """Return True only if the library certainly does not contain the string `name`.

    `always` holds names that every build has. They must be found, to show that the search works.
    """
    program = os.path.realpath(_program(draft))
    folder = glob.escape(os.path.dirname(program))
    nearby = (glob.glob(f"{folder}/{at}/{library}.so*") for at in LIBRARY_FOLDERS)
    try:
        if _finds([path for paths in nearby for path in paths[:1]], [name]):
            return False
        # The dynamic loader says which library is really used. A static build has none, and
        # holds the names in the program itself.
        loaded = _LOADED.findall(_run(draft, ("--version",), {"LD_TRACE_LOADED_OBJECTS": "1"}))
        paths = [path for path in loaded if os.path.basename(path).startswith(f"{library}.")]
        return _finds(paths or [program], always) and not _finds(paths or [program], [name])
    except (OSError, ValueError):
        return False


def _finds(paths: Iterable[str], names: Sequence[str]) -> bool:
    """Return whether one of the files contains all of the names as C strings."""

    def holds(path: str) -> bool:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            return all(content.find(name.encode() + b"\0") >= 0 for name in names)

    return any(map(holds, paths))
