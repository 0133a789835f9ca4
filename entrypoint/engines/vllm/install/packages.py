"""Find an engine's Python packages through its own interpreter, without importing them."""

import glob
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from entrypoint.deadline import running
from entrypoint.machine.programs import script_head, which

INTERPRETER_SECONDS = 5
# find_spec also follows editable installs, which sys.path does not show.
_WHERE = (
    "import importlib.util as u, json, sys; s = u.find_spec('vllm');"
    "print('\\n' + json.dumps([s and s.origin, sys.path]))"
)


@dataclass(frozen=True)
class Site:
    folders: tuple[str, ...]

    def package(self, name: str) -> str | None:
        paths = (os.path.join(folder, name) for folder in self.folders)
        return next((path for path in paths if os.path.isdir(path)), None)

    @cached_property
    def metadata_folders(self) -> list[Path]:
        patterns = (os.path.join(glob.escape(folder), "*-*.*-info") for folder in self.folders)
        return [Path(path) for pattern in patterns for path in sorted(glob.glob(pattern))]

    @cached_property
    def distributions(self) -> dict[str, str]:
        """Versions by normalised name; the first on the path wins."""
        found: dict[str, str] = {}
        for folder in self.metadata_folders:
            name, version = folder.stem.split("-")[:2]
            found.setdefault(re.sub(r"[_.]", "-", name).lower(), version)
        return found


def site_of(program: str, env: Mapping[str, str]) -> Site:
    """Where `program`, an interpreter or a console script, imports from."""
    folders = [folder for folder in env.get("PYTHONPATH", "").split(":") if folder]
    python = interpreter_of(program, env)
    for path in filter(None, (python, os.path.realpath(program))):
        prefix = glob.escape(os.path.dirname(os.path.dirname(path)))
        folders += sorted(glob.glob(f"{prefix}/lib/python3*/*-packages"))
    site = Site(tuple(dict.fromkeys(folders)))
    if site.package("vllm") or python is None:
        return site
    with running([python, "-c", _WHERE], env, INTERPRETER_SECONDS) as output:
        answer = output()
    origin, search_path = json.loads(answer.strip().rpartition("\n")[2])
    beside = [os.path.dirname(os.path.dirname(origin))] if origin else []
    return Site(tuple(dict.fromkeys(filter(None, beside + search_path))))


def python_has_vllm(name: str, env: Mapping[str, str]) -> bool:
    python = which(name, env)
    try:
        return python is not None and site_of(python, env).package("vllm") is not None
    except (OSError, ValueError):
        return False


def interpreter_of(program: str, env: Mapping[str, str]) -> str | None:
    if re.fullmatch(r"python[\d.]*", os.path.basename(program)):
        return program
    # Past 127 bytes, pip names the interpreter on the second line, under #!/bin/sh.
    head = "\n".join(os.fsdecode(script_head(program)).splitlines()[:2])
    named = re.search(r"""[^\s!'"]*python[\d.]*(?=[\s'"]|$)""", head)
    return which(named[0] if named else "python3", env)
