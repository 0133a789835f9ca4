"""Run or search the installed llama-server to confirm a suspected problem with a start."""

import glob
import mmap
import os
import re
from collections.abc import Iterable, Mapping, Sequence

from entrypoint.core.certainty import Known, fact, unknown
from entrypoint.core.errors import ProgramError
from entrypoint.engines.llama.arguments.grammar import LlamaDraft
from entrypoint.engines.llama.install.probe import PROBE_SECONDS, without_settings
from entrypoint.machine import programs
from entrypoint.request.arguments import Option
from entrypoint.util.deadline import running

# The official image, conda and Debian keep the libraries in these folders, relative to the program.
LIBRARY_FOLDERS = (".", "../lib", "../lib/*/llama")
# Newer builds keep their HTTP client and server in these libraries, and older ones in the program.
OWN_LIBRARIES = ("libllama-common", "libllama-server-impl")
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
    try:
        if _finds(_nearby(program, library), [name]):
            return False
        # A static build loads no library, and holds the names in the program itself.
        paths = _loaded(draft, library) or [program]
        return _finds(paths, always) and not _finds(paths, [name])
    except (OSError, ValueError):
        return False


def build_says(draft: LlamaDraft, texts: Sequence[str]) -> Known:
    """Say whether the program, or one of its own libraries, holds one of these messages."""

    def finds(paths: Sequence[str]) -> bool:
        return any(_finds(paths, [text], end=b"") for text in texts)

    try:
        program = os.path.realpath(_program(draft))
        nearby = [path for name in OWN_LIBRARIES for path in _nearby(program, name)]
        if not finds([*nearby, program]):
            return fact("a search of the build found no such message", False)
        loaded = _loaded(draft, *OWN_LIBRARIES)
        holds = fact("the build holds the message with which it fails", finds([*loaded, program]))
        return holds if loaded or holds.yes else unknown("llama-server may load another library")
    except (OSError, ValueError, ProgramError):
        return fact("the build cannot be searched", False)


def lacks_rpc(draft: LlamaDraft) -> bool:
    """Return whether the parser rejects --rpc itself. The empty value names no server to reach."""
    # A build that shows the back end's library, or its debugging variable, need not be asked.
    if _nearby(os.path.realpath(_program(draft)), "libggml-rpc"):
        return False
    shows_none = build_says(draft, ["GGML_RPC_DEBUG"]).no
    return shows_none and "RPC not supported" in _run(draft, ("--rpc", "", "--version"), {})


def _nearby(program: str, library: str) -> list[str]:
    folder = glob.escape(os.path.dirname(program))
    found = (glob.glob(f"{folder}/{at}/{library}.so*") for at in LIBRARY_FOLDERS)
    return [path for paths in found for path in paths[:1]]


def _loaded(draft: LlamaDraft, *libraries: str) -> list[str]:
    """Return the paths from which the dynamic loader really loads these libraries."""
    paths = _LOADED.findall(_run(draft, ("--version",), {"LD_TRACE_LOADED_OBJECTS": "1"}))
    return [path for path in paths if os.path.basename(path).partition(".")[0] in libraries]


def _finds(paths: Iterable[str], names: Sequence[str], end: bytes = b"\0") -> bool:
    """Return whether one of the files contains all of the names, by default as C strings."""

    def holds(path: str) -> bool:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            return all(content.find(name.encode() + end) >= 0 for name in names)

    return any(map(holds, paths))
