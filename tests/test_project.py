"""The manual stays complete, and the code keeps its shape."""

import ast
import re
from pathlib import Path

import pytest

from entrypoint.request.settings import NAMES
from lab.models import sparse_gguf
from support.planning import plan, run

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "entrypoint"
PAGES = {path.name: path.read_text() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
THEMSELVES_ON_TOP = ["check", "fit", "diagnosis", "watch"]
PACKAGES = ["request", "machine", "model", "rules", "engines", *THEMSELVES_ON_TOP]
ON_TOP = ["preflight", "forecast", "summary", "report", "launch", "health", "cli"]
READERS = [
    "locating",
    "named_files",
    "listening",
    "asking",
    "reading",
    "router",
    "config_file",
    "loader",
    "install",
    "probe",
    "serving",
    "live",
    "chores",
]
SYSTEM = ["os", "glob", "subprocess", "psutil", "socket", "time", "shutil", "pynvml"]


def nodes(path):
    return ast.walk(ast.parse(path.read_text()))


def imports(path):
    for node in nodes(path):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)


def test_every_variable_is_in_the_manual_and_the_help():
    usage = run("--help").stdout
    assert [name for name in NAMES if name not in PAGES["settings.md"] or name not in usage] == []


def test_the_manuals_model_file_plans_on_its_machine_file(tmp_path):
    model_file, machine = re.findall(r"(?s)```yaml\n(.*?)```", PAGES["settings.md"])
    (tmp_path / "m.yaml").write_text(model_file)
    planned = plan(machine, "-m", sparse_gguf("qwen3-0.6b"), PREFLIGHT_CONFIG=tmp_path / "m.yaml")
    assert (planned.codes("warning", "error"), planned.memory.place) == ([], "CUDA0")


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    folder = ROOT if (ROOT / page).exists() else ROOT / "docs"
    for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", PAGES[page]):
        assert (folder / target).exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in (folder / target).read_text().lower()


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_run_one_way(package):
    later = PACKAGES[PACKAGES.index(package) + 1 :] + ON_TOP * (package not in THEMSELVES_ON_TOP)
    used = {
        (path.name, name[1])
        for path in (SOURCE / package).rglob("*.py")
        for name in imports(path)
        if name[0] == "entrypoint"
    }
    assert [pair for pair in used if pair[1] in later] == []


def test_no_rule_touches_the_system():
    paths = [*(SOURCE / "rules").rglob("*.py"), *(SOURCE / "engines").rglob("*.py")]
    rules = [path for path in paths if not {path.stem, path.parent.name} & {*READERS, "__init__"}]
    assert [
        (path.name, name) for path in rules for name in imports(path) if name[0] in SYSTEM
    ] == []
