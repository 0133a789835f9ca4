"""Find out whether the installed vLLM comes with compiled bytecode."""

import struct
from pathlib import Path

from entrypoint.engines.vllm.install.packages import Site

# By PEP 552, a .pyc header holds flags, and the source's modification time and size.
HEADER = struct.Struct("<4xIII")
HASH_BASED = 1
# Every start imports these files, and the first that exists is the sample. A build step that
# imports only vLLM's top module does not compile arg_utils.py.
ALWAYS_IMPORTED = ("engine/arg_utils.py", "__init__.py")
LARGEST_LIBRARIES = ("torch", "transformers")


def has_bytecode(site: Site) -> bool | None:
    """Return whether vLLM, or one of its largest libraries, has valid bytecode.

    Return None if vLLM's source is not found.
    """
    sources = (Path(site.package("vllm") or "", name) for name in ALWAYS_IMPORTED)
    sample = next(filter(Path.is_file, sources), None)
    if sample is None:
        return None
    libraries = filter(None, map(site.package, LARGEST_LIBRARIES))
    return _is_compiled(sample) or any(map(_is_wholly_compiled, libraries))


def _is_wholly_compiled(package: str) -> bool:
    """Return whether every top-level module of the package has valid bytecode.

    An installer compiles them all, but an import during the image's build compiles only some.
    """
    sources = list(Path(package).glob("*.py"))
    return bool(sources) and all(map(_is_compiled, sources))


def _is_compiled(source: Path) -> bool:
    """Return whether a source file has bytecode that Python will accept.

    Python rejects the bytecode if an image layer has lost the source's modification time.
    """
    for path in source.parent.glob(f"__pycache__/{source.stem}.*.pyc"):
        try:
            with path.open("rb") as file:
                flags, modified, size = HEADER.unpack(file.read(HEADER.size))
            status = source.stat()
        except (OSError, struct.error):
            continue
        if flags & HASH_BASED or (modified, size) == (int(status.st_mtime) % 2**32, status.st_size):
            return True
    return False
