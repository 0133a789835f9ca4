"""`copy-to` installs and upgrades a launcher without harming other files."""

from concurrent.futures import ProcessPoolExecutor

import pytest

from entrypoint.commands.copy_to import copy_bundle
from entrypoint.core.errors import UsageError
from entrypoint.machine.bundle import MARKER
from support.bundles import make_bundle
from support.planning import run
from support.trees import tree


def listing(folder):
    return {str(path.relative_to(folder)): path.lstat().st_mode for path in folder.rglob("*")}


def release_in(target, command="bin/llm-entrypoint"):
    return run(launcher=target / command).stdout.strip()


def build_of(target):
    return (target / "bin/llm-entrypoint").resolve().parents[1]


def test_a_copy_runs_by_each_name_and_keeps_links_and_modes(bundle, tmp_path):
    copy_bundle(bundle, target := tmp_path / "new/folder")
    assert [release_in(target), release_in(target, "links/vllm")] == ["1", "1"]
    assert listing(bundle).items() <= listing(build_of(target)).items()


def test_copying_the_same_build_again_writes_nothing(bundle, tmp_path):
    def stamps():
        return {path: path.lstat().st_ctime_ns for path in (target, *target.rglob("*"))}

    copy_bundle(bundle, target := tmp_path / "to")
    before = stamps()
    copy_bundle(bundle, target)
    assert stamps() == before


def test_no_upgrade_deletes_a_file_that_someone_else_wrote(bundle, tmp_path):
    copy_bundle(bundle, target := tmp_path / "to")
    first = build_of(target)
    theirs = [folder / "mine" for folder in (target, *target.rglob("*")) if folder.is_dir()]
    for path in theirs:
        path.write_text("mine")
    for release in "1234":
        copy_bundle(make_bundle(tmp_path / release, release), target)
        assert release_in(target) == release
    assert [path for path in theirs if not path.exists()] == []
    assert {path.name for path in first.rglob("*") if not path.is_dir()} == {"mine"}


def test_only_the_previous_build_is_kept_beside_the_current_one(tmp_path):
    bundles = {release: make_bundle(tmp_path / release, release) for release in "123"}
    for release in "1233":
        copy_bundle(bundles[release], tmp_path / "to")
    builds = (tmp_path / "to/lib/llm-entrypoint").iterdir()
    assert sorted(map(release_in, builds)) == ["2", "3"]


def test_a_home_folder_keeps_all_that_it_holds(bundle, tmp_path):
    home = tree(tmp_path / "home", {"bin/tool": "", "lib/library": "", "links/page": ""})
    copy_bundle(bundle, home / MARKER)
    before = listing(home)
    copy_bundle(bundle, home)
    assert before.items() <= listing(home).items()
    assert [release_in(home), release_in(home / MARKER)] == ["1", "1"]


@pytest.mark.parametrize("taken", ["bin/llm-entrypoint", "links/vllm"])
def test_someone_elses_file_under_a_name_of_ours_stops_the_copy(bundle, tmp_path, taken):
    target = tree(tmp_path / "usr", {taken: "theirs", MARKER: ""})
    before = listing(target)
    with pytest.raises(UsageError, match=f"usr/{taken} does not belong to the launcher"):
        copy_bundle(bundle, target)
    assert (listing(target), (target / taken).read_text()) == (before, "theirs")


def test_a_copy_with_no_builds_folder_is_upgraded_and_keeps_its_records(bundle, tmp_path):
    target = make_bundle(tmp_path / "to")
    tree(target, {"bin/llm-entrypoint": "\x7fELF", "share/llm-entrypoint/record.json": "{}"})
    before = set(listing(target))
    copy_bundle(bundle, target)
    assert (release_in(target), before <= set(listing(target))) == ("1", True)


def test_a_damaged_copy_is_mended_without_disturbing_an_open_file(bundle, tmp_path):
    copy_bundle(bundle, target := tmp_path / "to")
    (build_of(target) / "lib/python/module1.py").unlink()
    (damaged := build_of(target) / "lib/python/module2.py").write_text("x")
    with open(damaged) as in_use:
        copy_bundle(bundle, target)
        assert in_use.read() == "x"
    assert release_in(target) == "1"


def test_copies_at_once_all_succeed_and_the_launcher_runs_throughout(bundle, tmp_path):
    newer, target, seen = make_bundle(tmp_path / "newer", "2"), tmp_path / "to", set()
    with ProcessPoolExecutor(4) as pool:
        list(pool.map(copy_bundle, [bundle] * 4, [target] * 4))
        copies = [pool.submit(copy_bundle, each, target) for each in [newer, bundle] * 40]
        while not seen or not all(copy.done() for copy in copies):
            seen.add(release_in(target))
    assert [copy.exception() for copy in copies] == [None] * len(copies)
    assert seen <= {"1", "2"}


@pytest.mark.parametrize("target", ["bundle", "bundle/lib/below", "link"])
def test_it_is_never_copied_over_itself(bundle, tmp_path, target):
    before = listing(bundle)
    (tmp_path / "link").symlink_to(bundle)
    with pytest.raises(UsageError, match="own folder"):
        copy_bundle(bundle, tmp_path / target)
    assert listing(bundle) == before


@pytest.mark.parametrize(("args", "said"), [([], "required: DIR"), (["/to"], "with pip")])
def test_a_wrong_call_says_what_to_do(args, said):
    result = run("copy-to", *args)
    assert (result.returncode, said in result.stderr) == (2, True)
