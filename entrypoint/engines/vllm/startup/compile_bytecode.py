"""Run by vLLM's own interpreter: compile the packages that a start may import.

vLLM has just been imported here, so what it always needs has bytecode already. This adds what only
a GPU, another model or a request leads to.
"""

from __future__ import annotations

import compileall
import json
import os
import re
import sys
from collections.abc import Iterator
from importlib.util import cache_from_source, find_spec
from multiprocessing import get_context
from pathlib import Path
from py_compile import PycInvalidationMode

IMPORT = re.compile(rb"(?m)^\s*(?:from|import) ([A-Za-z_]\w*)")
# vLLM has its own code for the models that it serves, and imports transformers' for a few.
NEVER_IMPORTED = re.compile(
    r"/(tests?|examples|benchmarks|testing/_internal)/|/(test_\w+|conftest)\.py$"
    r"|^/transformers/models/(?!auto/)\w+/(modeling|modular|convert)_"
)
# Only a cluster or a plot uses these, and they are as large as vLLM.
SELDOM_IMPORTED = {"ray", "pandas", "matplotlib", "datasets", "pip", "setuptools"}
MOST_PROCESSES = 8  # a builder may see many more CPUs than its quota pays for


def packages(vllm: Path) -> set[Path]:
    """Those beside vLLM that have been imported, and those that its source names."""
    named = {name.decode() for path in vllm.rglob("*.py") for name in IMPORT.findall(_read(path))}
    imported = {path.parent.name for path in vllm.parent.glob("*/__init__.py") if _size(path)}
    found = {vllm}
    for name in (named | imported) - SELDOM_IMPORTED:
        spec = None if name == "__main__" else find_spec(name)
        folders = spec.submodule_search_locations if spec else None
        found.update(Path(folder) for folder in folders or () if "-packages" in folder)
    return found


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _size(source: Path) -> int:
    """Of its bytecode."""
    path = Path(cache_from_source(str(source)))
    return path.stat().st_size if path.exists() else 0


def sources(package: Path) -> Iterator[Path]:
    for path in package.rglob("*.py"):
        if not NEVER_IMPORTED.search(f"/{path.relative_to(package.parent)}") or _size(path):
            yield path


def compile_one(source: Path) -> int:
    # By time, as pip does: a file that someone patches or mounts later is compiled again.
    compileall.compile_file(source, quiet=2, invalidation_mode=PycInvalidationMode.TIMESTAMP)
    return _size(source)


def main(out: str, vllm: Path) -> None:
    every = [path for package in packages(vllm) for path in sources(package)]
    with get_context("fork").Pool(min(len(os.sched_getaffinity(0)), MOST_PROCESSES)) as pool:
        sizes = [size for size in pool.map(compile_one, every, 64) if size]
    is_compiled = _size(vllm / "__init__.py")
    Path(out).write_text(json.dumps({"modules": is_compiled and len(sizes), "bytes": sum(sizes)}))


if __name__ == "__main__":
    del sys.path[0]  # this folder's modules must not hide the engine's
    main(sys.argv[1], Path(sys.argv[2]))
