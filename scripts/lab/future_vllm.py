"""Simulate a future vLLM by giving the test build moved files, new flags and a changed cache."""

import shutil
from pathlib import Path

from lab.home import made_once
from lab.vllm import vllm_prefix

VERSION = "0.99.0"
MOVES = {
    "v1/worker/cpu_worker": "v1/worker/host_runtime",
    "entrypoints/launchers/cli_args": "entrypoints/launchers/options",
}
ENGINE_FLAGS = "    parser = AsyncEngineArgs.add_cli_args(parser)\n"
# Two of these flags are added in a loop, where a scan of the source cannot find them. One of those
# brings back --swap-space.
NEW_FLAGS = """\
    for name, arity in (("new-list", "+"), ("swap-space", None)):
        parser.add_argument(f"--{name}", nargs=arity)
    parser.add_argument("--new-switch", action="store_true")
"""
EDITS = [
    ("entrypoints/launchers/options.py", ENGINE_FLAGS, ENGINE_FLAGS + NEW_FLAGS),
    ("config/model.py", 'ModelDType = Literal["auto",', 'ModelDType = Literal["auto", "brain16",'),
    ("config/model.py", '    "half": torch', '    "brain16": torch.bfloat16,\n    "half": torch'),
    ("platforms/cpu.py", "cache_config.block_size = 128", "cache_config.block_size = 32"),
]


def future_site() -> Path:
    """Return a folder that hides the test build's own package when it is on PYTHONPATH."""
    return made_once(f"vllm-{VERSION}", _make)


def _make(site: Path) -> None:
    (original,) = vllm_prefix().glob("lib/python*/site-packages/vllm")
    package = site / "vllm"
    shutil.copytree(original, package)
    for old, new in MOVES.items():
        (package / f"{old}.py").rename(package / f"{new}.py")
    for path in package.rglob("*.py"):
        text = moved = path.read_text()
        for old, new in MOVES.items():
            moved = moved.replace(old.replace("/", "."), new.replace("/", "."))
        moved = moved.replace(".cli_args import", ".options import")
        if moved != text:
            path.write_text(moved)
    for name, old, new in EDITS:
        text = (package / name).read_text()
        assert old in text, (name, old)
        (package / name).write_text(text.replace(old, new))
    metadata = site / f"vllm-{VERSION}+cpu.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: vllm\nVersion: {VERSION}+cpu\n"
    )
