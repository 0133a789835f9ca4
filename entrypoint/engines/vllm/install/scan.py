"""What vLLM's source shows without being run. What a search does not find is unknown."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.install.packages import Site

# A scan that lacks one of these has missed a file, and is not trusted.
ALWAYS_PRESENT = {"--port", "--host", "--max-model-len"}
ALWAYS_TYPES = {"bert", "gpt2", "llama", "xlm-roberta"}
TOOL_FOLDERS = ("tool_parsers", "entrypoints/openai/tool_parsers")
REASONING_FOLDERS = ("reasoning", "entrypoints/openai/reasoning_parsers")
# The files that decide what its arguments mean, and how its cache is laid out.
_DECISIVE = re.compile(
    r"\nvllm/((?:envs|config|config/\w+|engine/arg_utils|entrypoints/\w+/cli_args"
    r"|v1/(?:core/)?kv_cache_\w+|v1/worker/[cg]pu_worker)\.py),[^,]*,(\d+)"
)


def interface(package: Path, site: Site) -> dict[str, Any]:
    """As fields of the install."""
    variables = text(package / "envs.py").rpartition("\nenvironment_variables")[2]
    registry = text(package / "model_executor/models/registry.py")
    config = text(package / "transformers_utils/config.py")
    configs = _found(r'\b([\w-]+)"?(?:=|: )"?\w+Config\b', config)
    return {
        "flags": _flags(_usual_sources(package)) or _flags(package.rglob("*arg*.py")),
        "variables": _found(r'(?m)^    "([A-Z][A-Z0-9_]+)":', variables),
        "architectures": _found(r'(?m)^    "(\w+)": *\(', registry),
        "configs": configs,
        "model_types": model_types(site, configs),
        "tool_parsers": _parsers(package, TOOL_FOLDERS, "hermes"),
        "reasoning_parsers": _parsers(package, REASONING_FOLDERS, "deepseek_r1"),
    }


def model_types(site: Site, own: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """Those of transformers' table too, which its version 5 splits over two files."""
    folder = Path(site.package("transformers") or os.devnull, "models/auto")
    tables = text(folder / "configuration_auto.py") + text(folder / "auto_mappings.py")
    names = _found(r'"([\w.-]+)"[,:]\s+"\w+Config\w*"', tables) or ()
    return tuple(sorted({*names, *own})) if own and ALWAYS_TYPES.issubset(names) else None


def _parsers(package: Path, folders: tuple[str, ...], always: str) -> tuple[str, ...] | None:
    """From one table since 0.11.1, and from each parser's decorator before."""
    for folder in (package / name for name in folders):
        table = text(folder / "__init__.py").partition("_PARSERS_TO_REGISTER")[2]
        names = _found(r"""["']([\w.-]+)["']:""", table)
        if names is None:
            sources = "".join(map(text, folder.glob("*.py")))
            calls = re.findall(r"(?m)^@\w+Manager\.register_module\(([^)]*)\)", sources)
            names = _found(r"""["']([\w.-]+)["']""", "".join(calls))
        if names and always in names:
            return names
    return None


def _usual_sources(package: Path) -> Iterator[Path]:
    yield package / "engine/arg_utils.py"
    yield package / "entrypoints/cli/serve.py"
    yield from package.glob("entrypoints/*/cli_args.py")  # it has moved twice


def _flags(sources: Iterator[Path]) -> tuple[str, ...] | None:
    """Literal flags, and those made from the fields of the front end's dataclasses."""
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
    def shows(sign: traits.Sign) -> bool:
        return any(sign.text in text(path) for path in package.glob(sign.file))

    return tuple(sign.name for sign in traits.SIGNS if shows(sign))


def is_edited(package: Path, site: Site) -> bool | None:
    """By the sizes in its wheel's own list of files."""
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
    """Importing importlib.metadata alone would add a sixth to a plan's time."""
    paths = (f"{folder}/entry_points.txt" for folder in site.metadata_folders)
    listings = (text(Path(path)) for path in paths if os.access(path, os.R_OK))
    return "\n[]".join(listing for listing in listings if "[vllm." in listing)


def plugins(listings: str, kind: str) -> tuple[str, ...]:
    """Those of other packages."""
    groups = re.findall(rf"(?m)^\[vllm\.{kind}_plugins\]([^\[]*)", listings)
    return tuple(re.findall(r"(?m)^\s*([^\s=]+)\s*=(?!\s*vllm\.)", "".join(groups)))


def chat_templates(package: Path) -> tuple[str, ...]:
    return tuple(
        sorted(path.name for path in package.glob("transformers_utils/chat_templates/*.j*"))
    )


def assigned(name: str, source: str) -> str | None:
    match = re.search(rf"""(?m)(?:^|= ){name}(?:: [^=\n]+)? = ['"]([^'"]+)['"]""", source)
    return match[1] if match else None


def _found(pattern: str, source: str) -> tuple[str, ...] | None:
    return tuple(sorted(set(re.findall(pattern, source)))) or None


def text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:  # this version has no such file
        return ""
