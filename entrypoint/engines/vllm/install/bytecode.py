"""Whether the installed engine comes with bytecode."""

import struct
from pathlib import Path

from entrypoint.engines.vllm.install.packages import Site

HEADER = struct.Struct("<4xIII")  # PEP 552: flags, and the source's modification time and size
HASH_BASED = 1
# Every start imports these. A build step that only imports vLLM's top module does not.
ALWAYS_IMPORTED = ("engine/arg_utils.py", "__init__.py")
LARGEST_LIBRARIES = ("torch", "transformers")


def has_bytecode(site: Site) -> bool | None:
    """Whether vLLM has it, or an installer compiled one of its largest libraries."""
    sources = (Path(site.package("vllm") or "", name) for name in ALWAYS_IMPORTED)
    sample = next(filter(Path.is_file, sources), None)
    if sample is None:
        return None
    libraries = filter(None, map(site.package, LARGEST_LIBRARIES))
    return _is_compiled(sample) or any(map(_is_wholly_compiled, libraries))


def _is_wholly_compiled(package: str) -> bool:
    """An import during the image's build leaves bytecode for only some of its modules."""
    sources = list(Path(package).glob("*.py"))
    return bool(sources) and all(map(_is_compiled, sources))


def _is_compiled(source: Path) -> bool:
    """Layers that lose their modification times leave bytecode that Python rejects."""
    for path in source.parent.glob(f"__pycache__/{source.stem}.*.pyc"):
        try:
            with path.open("rb") as file:
                flags, modified, size = HEADER.unpack(file.read(HEADER.size))
            found = source.stat()
        except (OSError, struct.error):
            continue
        if flags & HASH_BASED or (modified, size) == (int(found.st_mtime) % 2**32, found.st_size):
            return True
    return False
