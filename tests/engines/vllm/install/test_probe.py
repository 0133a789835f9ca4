"""Test what is read from an installed vLLM, including its official wheels."""

import pytest

from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.install.facts import Vllm
from entrypoint.engines.vllm.install.packages import Site
from entrypoint.engines.vllm.install.probe import read_vllm
from entrypoint.engines.vllm.install.release import Release
from lab.vllm import official_wheel
from support.askable_vllm import PLUGIN, install
from support.planning import run
from support.trees import tree


def test_platform_plugins_are_found_with_and_without_a_record(unprepared, tmp_path):
    tree(tmp_path / "site", PLUGIN)
    assert install(unprepared)["platform_plugins"] == ["new"]
    assert run("prepare", env=unprepared).returncode == 0
    assert (install(unprepared)["platform_plugins"], "parser" in install(unprepared)) == (
        ["new"],
        True,
    )


@pytest.mark.wheels
@pytest.mark.parametrize(
    ("version", "cubins", "cuda"),
    [
        ("0.4.1", "70 75 80 86 89 90", "12.0"),
        ("0.6.4.post1", "70 75 80 86 89 90", "12.0"),
        ("0.11.2", "70 75 80 89 90 100 120", "12.0"),
        ("0.27.1", "75 80 86 89 90 100 120", "13.0"),
        ("0.35.0", "75 80 86 89 90 100 120", "13.0"),
        ("0.36.0", "75 80 86 89 90 100 120", "13.0"),
    ],
)
def test_official_wheels(version, cubins, cuda):
    install, _ = read_vllm(Site((str(official_wheel(version)),)), {})
    assert (install.version, install.device, install.cuda) == (version, "cuda", cuda)
    assert [t[3:] for t in install.kernels if t.startswith("sm_")] == cubins.split()
    assert install.edited is False
    told = Release(Vllm(version=version))
    assert set(install.flags) <= told.spellings
    signed = [
        trait for trait in vars(traits).values() if isinstance(trait, traits.Trait) and trait.sign
    ]
    assert {t.sign.name for t in signed if told.has(t).yes} == set(install.traits)
