"""The engine's own answers, asked once at image build and tied to that exact install."""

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
    """There is a record for this folder, but not of what it now holds."""


def record_path(package: str, env: Mapping[str, str]) -> Path:
    folder = env.get("PREFLIGHT_RECORDS") or Path(bundle.home(), "share/llm-entrypoint")
    return Path(folder, f"vllm-{zlib.crc32(os.fsencode(os.path.realpath(package))):08x}.json")


def model_infos_path(package: str, env: Mapping[str, str]) -> Path:
    return record_path(package, env).with_suffix(".modelinfos")


def model_infos_of(folder: Path, architecture: str) -> list[Path]:
    """A folder with no index may hold a stub's answers, so only vLLM's common models count."""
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
    """Those that exist, as fields of the install."""
    paths = {"model_infos": model_infos_path(package, env), "imports": imports_path(package, env)}
    return {field: str(path) for field, path in paths.items() if path.exists()}


def read_record(package: str, site: Site, env: Mapping[str, str]) -> dict[str, Any] | None:
    """The answers, as fields of the install. None where it was never asked."""
    try:
        record = json.loads(record_path(package, env).read_bytes())
        if record["format"] != FORMAT:
            raise StaleRecord("another version of the launcher wrote it")
        if not site.has_exactly(record["packages"]):
            raise StaleRecord("packages were installed or removed since")
        for name, stamp in record["sources"].items():
            if not _is_same(os.path.join(package, name), *stamp):
                raise StaleRecord(f"{name} has changed since")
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
    """Another copy can come first on the path, with no package's version to show it."""
    tables = transformers_tables(site)
    if not stamps or stamps.keys() != tables.keys():
        return False
    return all(_is_same(path, *stamps[name]) for name, path in tables.items())


def _is_same(path: str, size: int, modified: int, checksum: int) -> bool:
    """An image's layers may not keep modification times, so the content has the last word."""
    try:
        found = os.stat(path)
        if found.st_size != size:
            return False
        return found.st_mtime_ns == modified or zlib.crc32(Path(path).read_bytes()) == checksum
    except OSError:
        return False
