"""Find and read the record, which holds vLLM's own answers about what it has.

`llm-entrypoint prepare` writes the record when the image is built. It is valid only for that exact
install.
"""

import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from entrypoint.engines.vllm.install import scan
from entrypoint.engines.vllm.install.packages import Site
from entrypoint.machine import bundle

FORMAT = 1
MODEL_INFO_INDEX = "index"  # This file names the model info of each architecture.


class StaleRecord(Exception):
    """A record exists for this vLLM folder, but it is unreadable or the install has changed."""


def record_path(package: str, env: Mapping[str, str]) -> Path:
    """Return the path of the record for the vLLM in the folder `package`."""
    folder = env.get("PREFLIGHT_RECORDS") or Path(bundle.home(), "share/llm-entrypoint")
    return Path(folder, f"vllm-{zlib.crc32(os.fsencode(os.path.realpath(package))):08x}.json")


def model_infos_path(package: str, env: Mapping[str, str]) -> Path:
    return record_path(package, env).with_suffix(".modelinfos")


def model_infos_of(folder: Path, architecture: str) -> list[Path]:
    """Return the model info files in `folder` that describe this architecture.

    A folder with no index may hold answers that came from a stub, so only the files of vLLM's
    common models count there.
    """
    if (index := folder / MODEL_INFO_INDEX).exists():
        name = json.loads(index.read_bytes()).get(architecture)
        return [folder / name] if name else []
    common = folder.glob("vllm-model_executor-models-*.json")
    return [path for path in common if path.stem.endswith(f"-{architecture}")]


def transformers_tables(site: Site) -> dict[str, str]:
    """Return the paths of the modules from which transformers knows the model types."""
    folder = Path(site.package("transformers") or os.devnull, "models/auto")
    modules = (*folder.glob("configuration_*.py"), *folder.glob("*mapping*.py"))
    return {path.name: str(path) for path in modules}


def imports_path(package: str, env: Mapping[str, str]) -> Path:
    return record_path(package, env).with_suffix(".imports")


def prepared_files(package: str, env: Mapping[str, str]) -> dict[str, Any]:
    """Return the paths of the other files that `prepare` left, as fields of `Vllm`."""
    paths = {"model_infos": model_infos_path(package, env), "imports": imports_path(package, env)}
    return {field: str(path) for field, path in paths.items() if path.exists()}


def read_record(package: str, site: Site, env: Mapping[str, str]) -> dict[str, Any] | None:
    """Return the recorded answers as fields of `Vllm`, or None if there is no record.

    Raise StaleRecord if the record cannot be read or does not match the install.
    """
    try:
        record = json.loads(record_path(package, env).read_bytes())
        if record["format"] != FORMAT:
            raise StaleRecord("another version of the launcher wrote it")
        if not site.has_exactly(record["packages"]):
            raise StaleRecord("packages were installed or removed since it was written")
        for name, stamp in record["sources"].items():
            if not _is_same(os.path.join(package, name), *stamp):
                raise StaleRecord(f"{name} has changed since it was written")
        given = record["answers"].items()
        answers: dict[str, Any] = {key: tuple(words) for key, words in given if words is not None}
        if not _has_same_transformers(record.get("transformers"), site):
            answers["model_types"] = scan.model_types(site, answers.get("configs"))
        return answers
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as problem:
        raise StaleRecord(f"it cannot be read: {problem}") from None


def _has_same_transformers(stamps: Mapping[str, list[int]] | None, site: Site) -> bool:
    """Return whether transformers' tables of model types are the ones that were recorded.

    Another copy of transformers can come first on the path without changing any package's version.
    """
    tables = transformers_tables(site)
    if not stamps or stamps.keys() != tables.keys():
        return False
    return all(_is_same(path, *stamps[name]) for name, path in tables.items())


def _is_same(path: str, size: int, modified: int, checksum: int) -> bool:
    """Return whether a file is unchanged since its size, time and checksum were recorded.

    An image's layers may lose modification times, so the checksum decides if the times differ.
    """
    try:
        status = os.stat(path)
        if status.st_size != size:
            return False
        return status.st_mtime_ns == modified or zlib.crc32(Path(path).read_bytes()) == checksum
    except OSError:
        return False
