"""Compile the packages that a start may import. `prepare` runs this with vLLM's interpreter.

An earlier step has imported vLLM, so the modules that it always needs have bytecode already. This
script adds those that only a GPU, another model or a request would import.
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
# A start never imports these files. vLLM has its own code for the models that it serves, and
# imports transformers' code for only a few.
NEVER_IMPORTED = re.compile(
    r"/(tests?|examples|benchmarks|testing/_internal)/|/(test_\w+|conftest)\.py$"
    r"|^/transformers/models/(?!auto/)\w+/(modeling|modular|convert)_"
)
# Only a cluster or a plot uses these packages, and they are as large as vLLM.
SELDOM_IMPORTED = {"ray", "pandas", "matplotlib", "datasets", "pip", "setuptools"}
MOST_PROCESSES = 8  # An image builder may see many more CPUs than its quota allows.


def packages(vllm: Path) -> set[Path]:
    """Return the folders of vLLM, of the packages already imported, and of those it names."""
    named = {name.decode() for path in vllm.rglob("*.py") for name in IMPORT.findall(_read(path))}
    imported = {
        path.parent.name for path in vllm.parent.glob("*/__init__.py") if _bytecode_size(path)
    }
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


def _bytecode_size(source: Path) -> int:
    """Return the size of the source file's bytecode, or 0 if it has none."""
    path = Path(cache_from_source(str(source)))
    return path.stat().st_size if path.exists() else 0


def sources(package: Path) -> Iterator[Path]:
    """Yield the package's files that a start may import, or that have been imported already."""
    for path in package.rglob("*.py"):
        if not NEVER_IMPORTED.search(f"/{path.relative_to(package.parent)}") or _bytecode_size(
            path
        ):
            yield path


def compile_one(source: Path) -> int:
    """Compile one file, and return the size of its bytecode, or 0 if none was written."""
    # The bytecode is checked by modification time, as pip's is, so a file that someone patches or
    # mounts later is compiled again.
    compileall.compile_file(source, quiet=2, invalidation_mode=PycInvalidationMode.TIMESTAMP)
    return _bytecode_size(source)


def main(out: str, vllm: Path) -> None:
    """Write the count and the size of the compiled modules to `out`, as JSON.

    The count is 0 if vLLM's own bytecode could not be written.
    """
    all_sources = [path for package in packages(vllm) for path in sources(package)]
    with get_context("fork").Pool(min(len(os.sched_getaffinity(0)), MOST_PROCESSES)) as pool:
        sizes = [size for size in pool.map(compile_one, all_sources, 64) if size]
    is_compiled = _bytecode_size(vllm / "__init__.py")
    Path(out).write_text(json.dumps({"modules": is_compiled and len(sizes), "bytes": sum(sizes)}))


if __name__ == "__main__":
    del sys.path[0]  # This folder's modules must not hide the engine's.
    main(sys.argv[1], Path(sys.argv[2]))
