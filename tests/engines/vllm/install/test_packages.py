"""Test that packages are found where the engine's own Python finds them."""

import shutil

import pytest

from support.askable_vllm import install, transformers
from support.models import write
from support.planning import plan_json, run
from support.trees import tree


@pytest.mark.parametrize("has_record", [False, True], ids=["scanned", "recorded"])
@pytest.mark.parametrize("place", ["user site", "user base", "PYTHONPATH", "pth", "in place"])
def test_a_newer_transformers_counts_wherever_python_finds_it(
    in_a_venv, place, has_record, tmp_path
):
    site, env = in_a_venv
    folder = write(tmp_path / "model", model_type="next_year")

    def errors(**more):
        found = plan_json(folder, env=env | more)["findings"]
        return [finding["code"] for finding in found if finding["level"] == "error"]

    if has_record:
        assert run("prepare", env=env).returncode == 0
    assert errors() == ["model.too-new"]
    below = site.relative_to(tmp_path / "venv")
    newer, more = {
        "user site": (tmp_path / "home/.local" / below, {}),
        "user base": (tmp_path / "base" / below, {"PYTHONUSERBASE": str(tmp_path / "base")}),
        "PYTHONPATH": (tmp_path / "newer", {"PYTHONPATH": str(tmp_path / "newer")}),
        "pth": (tmp_path / "newer", {}),
        "in place": (site, {}),
    }[place]
    tree(newer, transformers("next_year"))
    if place.startswith("user"):  # A virtual environment's own site would come first.
        shutil.move(site / "transformers", tree(tmp_path, {"old/a": ""}) / "old")
        tree(site, {"usercustomize.py": f"import sys; sys.path.append({str(tmp_path / 'old')!r})"})
    if place == "pth":
        tree(site, {"a.pth": f"import sys; sys.path.insert(0, {str(newer)!r})"})
    assert errors(**more) == []
    assert "next_year" in install(env | more)["model_types"]
