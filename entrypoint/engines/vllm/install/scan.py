"""Search vLLM's source for what it has, without running it.

A search can miss things, so what it does not find is unknown and not absent.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.install.packages import Site

# A scan that lacks one of these flags or model types has missed a file, and is not trusted.
ALWAYS_PRESENT = {"--port", "--host", "--max-model-len"}
ALWAYS_TYPES = {"bert", "gpt2", "llama", "xlm-roberta"}
TOOL_FOLDERS = ("tool_parsers", "entrypoints/openai/tool_parsers")
REASONING_FOLDERS = ("reasoning", "entrypoints/openai/reasoning_parsers")
# In a wheel's RECORD, this matches the name and size of each file that decides what vLLM's
# arguments mean or how its cache is laid out.
_DECISIVE = re.compile(
    r"\nvllm/((?:envs|config|config/\w+|engine/arg_utils|entrypoints/\w+/cli_args"
    r"|v1/(?:core/)?kv_cache_\w+|v1/worker/[cg]pu_worker)\.py),[^,]*,(\d+)"
)


def interface(package: Path, site: Site) -> dict[str, Any]:
    """Return the flags, variables, models and parsers in the source, as fields of `Vllm`."""
    variables = text(package / "envs.py").rpartition("\nenvironment_variables")[2]
    registry = text(package / "model_executor/models/registry.py")
    config = text(package / "transformers_utils/config.py")
    configs = _unique_matches(r'\b([\w-]+)"?(?:=|: )"?\w+Config\b', config)
    return {
        "flags": _flags(_usual_sources(package)) or _flags(package.rglob("*arg*.py")),
        "variables": _unique_matches(r'(?m)^    "([A-Z][A-Z0-9_]+)":', variables),
        "architectures": _unique_matches(r'(?m)^    "(\w+)": *\(', registry),
        "configs": configs,
        "model_types": model_types(site, configs),
        "tool_parsers": _parsers(package, TOOL_FOLDERS, "hermes"),
        "reasoning_parsers": _parsers(package, REASONING_FOLDERS, "deepseek_r1"),
    }


def model_types(site: Site, own: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """Return vLLM's `own` model types and those of transformers, or None if either is unknown.

    Version 5 of transformers splits its table over two files.
    """
    folder = Path(site.package("transformers") or os.devnull, "models/auto")
    tables = text(folder / "configuration_auto.py") + text(folder / "auto_mappings.py")
    names = _unique_matches(r'"([\w.-]+)"[,:]\s+"\w+Config\w*"', tables) or ()
    return tuple(sorted({*names, *own})) if own and ALWAYS_TYPES.issubset(names) else None


def _parsers(package: Path, folders: tuple[str, ...], always: str) -> tuple[str, ...] | None:
    """Return the parsers' names, or None if the scan misses the one that is `always` there.

    Since 0.11.1, one table lists the names. Before that, each parser's decorator has its name.
    """
    for folder in (package / name for name in folders):
        table = text(folder / "__init__.py").partition("_PARSERS_TO_REGISTER")[2]
        names = _unique_matches(r"""["']([\w.-]+)["']:""", table)
        if names is None:
            sources = "".join(map(text, folder.glob("*.py")))
            calls = re.findall(r"(?m)^@\w+Manager\.register_module\(([^)]*)\)", sources)
            names = _unique_matches(r"""["']([\w.-]+)["']""", "".join(calls))
        if names and always in names:
            return names
    return None


def _usual_sources(package: Path) -> Iterator[Path]:
    yield package / "engine/arg_utils.py"
    yield package / "entrypoints/cli/serve.py"
    yield from package.glob("entrypoints/*/cli_args.py")  # vLLM has moved this file twice.


def _flags(sources: Iterator[Path]) -> tuple[str, ...] | None:
    """Return the flags that these files define, or None if the scan is clearly incomplete.

    A flag is either a literal in `add_argument`, or a field of a front end's dataclass.
    """
    flags: set[str] = set()
    for source in map(text, sources):
        for names in re.findall(r"""add_argument\(\s*((?:['"]-[\w-]+['"],?\s*)+)""", source):
            flags.update(re.findall(r"""['"](--[\w-]+)""", names))
        classes = r"(?ms)^class \w*FrontendArgs\b.*?(?=^    @|^    def |^\S|\Z)"
        for body in re.findall(classes, source):
            body = re.sub(r'(?s)""".*?"""', "", body)
            flags.update(f"--{field}" for field in re.findall(r"(?m)^    ([a-z]\w*): ", body))
    flags = {flag.replace("_", "-") for flag in flags}
    return tuple(sorted(flags)) if flags >= ALWAYS_PRESENT else None


def signs(package: Path) -> tuple[str, ...]:
    """Return the names of the traits' signs that appear in the source."""

    def shows(sign: traits.Sign) -> bool:
        return any(sign.text in text(path) for path in package.glob(sign.file))

    return tuple(sign.name for sign in traits.SIGNS if shows(sign))


def is_edited(package: Path, site: Site) -> bool | None:
    """Return whether a decisive source file has another size than the wheel's RECORD lists.

    Return None if no RECORD lists such files.
    """
    for folder in site.metadata_folders:
        if re.match(r"vllm(_cpu)?-", folder.name) and (listing := text(folder / "RECORD")):
            sizes = _DECISIVE.findall(listing)
            if sizes:
                return any(_size(package / name) != int(size) for name, size in sizes)
    return None


def _size(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None


def entry_points(site: Site) -> str:
    """Return the joined text of every entry_points.txt that has a vLLM group.

    The files are read directly, because importing importlib.metadata would add a sixth to a plan's
    time.
    """
    paths = (f"{folder}/entry_points.txt" for folder in site.metadata_folders)
    listings = (text(Path(path)) for path in paths if os.access(path, os.R_OK))
    return "\n[]".join(listing for listing in listings if "[vllm." in listing)


def plugins(listings: str, kind: str) -> tuple[str, ...]:
    """Return the names of the plugins of this kind that packages other than vLLM register."""
    groups = re.findall(rf"(?m)^\[vllm\.{kind}_plugins\]([^\[]*)", listings)
    return tuple(re.findall(r"(?m)^\s*([^\s=]+)\s*=(?!\s*vllm\.)", "".join(groups)))


def chat_templates(package: Path) -> tuple[str, ...]:
    return tuple(
        sorted(path.name for path in package.glob("transformers_utils/chat_templates/*.j*"))
    )


def assigned(name: str, source: str) -> str | None:
    """Return the string that Python source assigns to `name`, or None if it assigns none."""
    match = re.search(rf"""(?m)(?:^|= ){name}(?:: [^=\n]+)? = ['"]([^'"]+)['"]""", source)
    return match[1] if match else None


def _unique_matches(pattern: str, source: str) -> tuple[str, ...] | None:
    return tuple(sorted(set(re.findall(pattern, source)))) or None


def text(path: Path) -> str:
    """Return a file's text, or an empty string if it cannot be read."""
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:  # Not every release has every file.
        return ""
