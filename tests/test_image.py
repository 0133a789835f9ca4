"""The launcher's image, as far as no container is needed."""

import os
import re
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from entrypoint.copying import copy_bundle
from entrypoint.machine.bundle import MARKER
from entrypoint.machine.programs import find_engine
from entrypoint.plan import UsageError
from support.planning import run
from support.trees import program, tree

ROOT = Path(__file__).parents[1]


@pytest.fixture
def bundle(tmp_path):
    folder = tree(tmp_path / "bundle", {MARKER: "", "lib/new.py": "new"})
    program(folder / "bin/llm-entrypoint", "\x7fELF")
    (folder / "links").mkdir()
    (folder / "links/vllm").symlink_to("../bin/llm-entrypoint")
    return folder


def listing(folder):
    return {str(path.relative_to(folder)): path.lstat().st_mode for path in folder.rglob("*")}


def test_a_copy_keeps_links_and_modes(bundle, tmp_path):
    copy_bundle(bundle, tmp_path / "new/folder")
    assert listing(tmp_path / "new/folder") == listing(bundle)
    assert os.readlink(tmp_path / "new/folder/links/vllm") == "../bin/llm-entrypoint"


def test_an_earlier_copy_is_replaced_and_the_rest_is_kept(bundle, tmp_path):
    earlier = {MARKER: "", "lib/old.py": "", "lib/new.py": "ne", "share/record": ""}
    target = tree(tmp_path / "to", earlier)
    with open(target / "lib/new.py") as in_use:
        copy_bundle(bundle, target)
        assert in_use.read() == "ne"
    assert (target / "lib/new.py").read_text() == "new"
    assert set(listing(target)) == {*listing(bundle), "share", "share/record"}


def test_someone_elses_files_are_never_replaced(bundle, tmp_path):
    target = tree(tmp_path / "usr", {"lib/theirs": ""})
    with pytest.raises(UsageError, match="usr/lib is not the launcher's"):
        copy_bundle(bundle, target)
    assert set(listing(target)) == {"lib", "lib/theirs"}


@pytest.mark.parametrize("target", ["bundle", "bundle/lib/below", "link"])
def test_it_is_never_copied_over_itself(bundle, tmp_path, target):
    before = listing(bundle)
    (tmp_path / "link").symlink_to(bundle)
    with pytest.raises(UsageError, match="itself"):
        copy_bundle(bundle, tmp_path / target)
    assert listing(bundle) == before


@pytest.mark.parametrize(("args", "said"), [([], "usage: copy-to DIR"), (["/to"], "with pip")])
def test_a_wrong_call_says_what_to_do(args, said):
    result = run("copy-to", *args)
    assert (result.returncode, said in result.stderr) == (2, True)


def test_a_link_to_the_launchers_binary_is_not_the_engine(bundle, tmp_path):
    engine = program(tmp_path / "bin/vllm", "#!/usr/bin/python3")
    assert find_engine("vllm", {"PATH": f"{bundle}/links:{engine.parent}"}) == str(engine)


def test_every_dockerfile_builds_the_same_launcher():
    stage = r"(?s)(ARG BUILD_BASE=\S+).*?(FROM \S+ AS launcher\n.*?)\n\n"
    stages = {re.search(stage, path.read_text()).groups() for path in ROOT.glob("Dockerfile*")}
    assert len(stages) == 1


def test_the_pins_meet_the_projects_requirements():
    text = (ROOT / "scripts/image/requirements.txt").read_text()
    pins = dict(re.findall(r"(\S+)==(\S+) \\\n +--hash=sha256:", text))
    for needed in map(Requirement, metadata.requires("llm-entrypoint")):
        if not needed.marker and needed.name != "gguf":
            assert pins[canonicalize_name(needed.name)] in needed.specifier
