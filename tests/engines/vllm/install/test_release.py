"""Test what is known of a vLLM from its record, its source or its version."""

import pytest

from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.install.flags import name_of, table
from support.vllm_releases import NEWEST_VERSION, NEXT_PATCH, release

SCANNED = ("--port", "--host", "--max-model-len")


@pytest.mark.parametrize(
    ("version", "answer"),
    [
        ("0.5.4", False),
        ("0.5.5rc1", None),
        ("0.5.5", True),
        ("0.6.4.post1", True),
        ("0.23.0+cu129", True),
        ("0.23.1", None),
        ("0.24", False),
        (f"{NEWEST_VERSION}.post1", False),
        (NEXT_PATCH, None),
        ("0.3.3", None),
        ("0.20.1.dev7+g1234567", None),
        ("0.1.dev9999", None),
        ("nightly", None),
        (None, None),
    ],
)
def test_a_trait_is_known_only_inside_what_was_checked(version, answer):
    assert release(version).has(traits.GGUF).answer is answer


def test_a_sign_in_the_source_is_a_yes_and_its_absence_is_not_a_no():
    sign = (traits.CPU_KV_FLAGS.sign.name,)
    assert release("0.99.0", traits=sign).has(traits.CPU_KV_FLAGS).yes
    assert release("0.32.0", traits=()).has(traits.CPU_KV_FLAGS).yes
    assert release("0.19.1", traits=()).has(traits.CPU_KV_FLAGS).no
    later = release("0.99.0", traits=()).has(traits.CPU_KV_FLAGS)
    assert (later.answer, later.likely) == (None, True)


@pytest.mark.parametrize(
    ("version", "install", "name", "answer"),
    [
        ("0.17.1", {}, "--swap-space", True),
        ("0.18.0", {}, "--swap-space", False),
        ("0.17.2", {}, "--swap-space", None),
        ("0.17.2", {}, "--port", True),
        ("0.32.0", {"flags": (*SCANNED, "--swap-space")}, "--swap-space", True),
        ("0.32.0", {"flags": SCANNED}, "--swap-space", False),
        ("0.32.0", {"flags": SCANNED}, "--seed", None),
        ("0.32.0", {"edited": True}, "--swap-space", None),
        ("0.32.0", {"platform_plugins": ("new",)}, "--swap-space", None),
        ("0.99.0", {"flags": SCANNED}, "--swap-space", None),
        ("0.99.0", {"parser": ("--port | 1 | int",)}, "--swap-space", False),
        ("0.99.0", {"parser": ("--port | 1 | int",)}, "--port", True),
        ("0.32.0", {"parser": ("--port | 1 | int",)}, "--seed", False),
    ],
)
def test_a_flag_is_absent_only_by_the_record_or_a_checked_version(version, install, name, answer):
    assert release(version, **install).has_flag(name).answer is answer


def test_a_variable_is_absent_only_by_the_record_or_a_checked_version():
    def reads(version, **install):
        return release(version, **install).has(traits.USE_V1).answer

    assert reads("0.99.0", variables=("VLLM_PORT",)) is None
    assert reads("0.99.0", variables=("VLLM_PORT",), parser=("--port | 1 | int",)) is False
    assert reads("0.32.0", variables=("VLLM_USE_V1",)) is True


@pytest.mark.parametrize("version", ["0.7.3", "0.13.0", "0.32.0"])
def test_an_untagged_build_is_estimated_as_the_release_with_its_flags(version):
    flags = tuple(map(name_of, table().synopses(table().releases.index(version))))
    untagged = release("0.1.dev1", flags=flags)
    assert (untagged.nearest, untagged.checked.answer) == (version, None)
