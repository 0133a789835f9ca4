"""What is known of a vLLM: from its record, its source, or its version."""

import pytest
from packaging.version import Version

from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.install.facts import Vllm
from entrypoint.engines.vllm.install.flags import TABLE, name_of, table
from entrypoint.engines.vllm.install.release import Release
from lab.flag_table import render
from support.models import write
from support.planning import gpu, gpu_node, plan

TRAITS = [trait for trait in vars(traits).values() if isinstance(trait, traits.Trait)]
SCANNED = ("--port", "--host", "--max-model-len")
LIMITS = {"parallel.invalid", "args.conflict", "gpu.uuid"}


def release(version, **install):
    return Release(Vllm(version=version, **install))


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
        ("0.35.0.post1", False),
        ("0.35.1", None),
        ("0.3.3", None),
        ("0.20.1.dev7+g1234567", None),
        ("0.1.dev9999", None),
        ("nightly", None),
        (None, None),
    ],
)
def test_a_trait_is_known_only_inside_what_was_checked(version, answer):
    assert release(version).has(traits.GGUF).answer is answer


def test_every_span_lies_between_releases_that_were_read():
    read = {Version(version) for version in table().releases} | {Version("0")}
    spans = [tuple(map(Version, span)) for t in TRAITS for span in (t.came, t.went) if span]
    assert [span for span in spans if not set(span) <= read or span[0] > span[1]] == []
    assert len({trait.meaning for trait in TRAITS}) == len(TRAITS)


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


def test_the_table_is_as_its_script_writes_it():
    known = table()
    asked = {version: known.synopses(place) for place, version in enumerate(known.releases)}
    assert render(asked) == TABLE.read_text()


UNCHECKED = [("0.36.0", {}), ("1.2.0", {}), ("0.35.1.dev7+g12ab", {}), ("0.35.0", {"edited": True})]


@pytest.mark.parametrize(("version", "install"), UNCHECKED)
def test_what_a_checked_release_has_lost_stays_ruled_out(version, install):
    gone = [trait for trait in TRAITS if trait.went]
    assert gone
    assert all(release(version, **install).has(trait).is_ruled_out for trait in gone)


@pytest.mark.parametrize(("version", "install"), UNCHECKED)
@pytest.mark.parametrize(
    ("limited", "capability", "flags", "env"),
    [
        ("0.27.1", "8.9", "-tp 2", {}),
        ("0.10.1", "7.5", "--dtype half", {"VLLM_USE_V1": "1"}),
        ("0.23.0", "8.9", "", {"CUDA_VISIBLE_DEVICES": "GPU-b"}),
    ],
    ids=["bitsandbytes", "forced V1", "UUIDs"],
)
def test_a_lifted_limit_is_not_warned_of(
    limited, capability, flags, env, version, install, tmp_path
):
    folder = write(tmp_path, "qwen-awq", quantization_config={"quant_method": "bitsandbytes"})
    cards = [gpu(capability=capability, uuid=uuid) for uuid in ("GPU-a", "GPU-b")]

    def codes(version, **install):
        node = gpu_node(*cards, version=version, **install)
        found = plan(node, folder, "--max-model-len", 4096, *flags.split(), **env)
        return set(found.codes("change", "warning", "error")) & LIMITS

    assert codes(limited)
    assert codes(version, **install) == set()
