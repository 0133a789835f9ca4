"""Find an engine's Python packages through its own interpreter, without importing them."""

import glob
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from entrypoint.machine.programs import script_head, which
from entrypoint.util.deadline import running

INTERPRETER_SECONDS = 5
# The interpreter says where these are, as an editable install does not show in sys.path.
LOCATED = ("vllm", "transformers", "torch")
# A script does not import from the working folder, as `python -m` does. Its first argument says
# which of the two starts the engine. The answer follows a line break, after any other output.
_WHERE = """
import sys
if sys.argv[1] == "script" and sys.path[0] == "":
    del sys.path[0]
from importlib.util import find_spec
origins = [getattr(find_spec(name), "origin", None) or "" for name in sys.argv[2:]]
print("\\nwhere", *origins, *(folder or "." for folder in sys.path), sep="\\0")
"""


@dataclass(frozen=True)
class Site:
    folders: tuple[str, ...]
    located: Mapping[str, str] = field(default_factory=dict)  # The interpreter found these.

    def package(self, name: str) -> str | None:
        paths = (os.path.join(folder, name) for folder in self.folders)
        return self.located.get(name) or next(filter(os.path.isdir, paths), None)

    @cached_property
    def metadata_folders(self) -> list[Path]:
        patterns = (os.path.join(glob.escape(folder), "*-*.*-info") for folder in self.folders)
        return [Path(path) for pattern in patterns for path in sorted(glob.glob(pattern))]

    @cached_property
    def _installed(self) -> list[tuple[str, str]]:
        pairs = (folder.stem.split("-")[:2] for folder in self.metadata_folders)
        return [(re.sub(r"[_.]", "-", name).lower(), version) for name, version in pairs]

    @cached_property
    def distributions(self) -> dict[str, str]:
        """Versions by normalised name; the first on the path wins."""
        return dict(reversed(self._installed))

    def has_exactly(self, versions: Mapping[str, str]) -> bool:
        """Whether these packages are installed at these versions, and no others are."""
        is_same_set = versions.keys() == self.distributions.keys()
        return is_same_set and set(versions.items()) <= set(self._installed)


def site_of(program: str, env: Mapping[str, str]) -> Site:
    """Return where `program`, an interpreter or a console script, imports from.

    Only the interpreter knows of the user's own site, .pth files and the system's packages. The
    folders beside the program stand in where it cannot be asked, as behind a wrapper script.
    """
    beside = _beside(program, env)
    if beside.package("vllm") and not _named_interpreter(program):
        return beside
    try:
        asked = _ask_interpreter(program, env)
    except TimeoutError:
        if beside.package("vllm"):
            return beside
        raise
    return asked if asked and asked.package("vllm") else beside


def _beside(program: str, env: Mapping[str, str]) -> Site:
    folders = [folder for folder in env.get("PYTHONPATH", "").split(":") if folder]
    for path in filter(None, (interpreter_of(program, env), os.path.realpath(program))):
        prefix = glob.escape(os.path.dirname(os.path.dirname(path)))
        folders += sorted(glob.glob(f"{prefix}/lib/python3*/*-packages"))
    return Site(tuple(dict.fromkeys(folders)))


def _ask_interpreter(program: str, env: Mapping[str, str]) -> Site | None:
    python = interpreter_of(program, env)
    if python is None:
        return None
    options = _named_interpreter(program)[1:]
    kind = "module" if python == program else "script"
    argv = [python, *options, "-B", "-c", _WHERE, kind, *LOCATED]
    with running(argv, env, INTERPRETER_SECONDS) as output:
        _, found, answer = output().rpartition("\nwhere\0")
    if not found:
        return None
    words = answer.partition("\n")[0].split("\0")
    origins = zip(LOCATED, words, strict=False)
    located = {name: os.path.dirname(origin) for name, origin in origins if origin}
    # An editable vLLM may keep its metadata beside its source.
    source = [os.path.dirname(located["vllm"])] if "vllm" in located else []
    folders = map(os.path.abspath, (*words[len(LOCATED) :], *source))
    return Site(tuple(dict.fromkeys(folders)), located)


def python_has_vllm(name: str, env: Mapping[str, str]) -> bool:
    python = which(name, env)
    try:
        return python is not None and site_of(python, env).package("vllm") is not None
    except (OSError, ValueError):
        return False


def interpreter_of(program: str, env: Mapping[str, str]) -> str | None:
    if _is_python(program):
        return program
    return which((_named_interpreter(program) or ["python3"])[0], env)


def _is_python(program: str) -> bool:
    return re.fullmatch(r"python[\d.]*", os.path.basename(program)) is not None


def _named_interpreter(program: str) -> list[str]:
    """Return the interpreter that a script names, with the options that change its import path."""
    if _is_python(program):
        return [program]
    # Past 127 bytes, pip names the interpreter on the second line, under #!/bin/sh.
    head = "\n".join(os.fsdecode(script_head(program)).splitlines()[:2])
    named = re.search(r"""[^\s!'"]*python[\d.]*(?=[\s'"]|$)( -[EIPSs]+\b)?""", head)
    return named[0].split() if named else []
