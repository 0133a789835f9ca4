"""Test the releases between which each of vLLM's traits came and went."""

import pytest
from packaging.version import Version

from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.install.flags import table
from support.models import write
from support.planning import gpu, gpu_node, plan
from support.vllm_releases import NEWEST_VERSION, NEXT_PATCH, NEXT_VERSION, release

ANNOUNCED = [traits.OPENAI_MODULE]  # These traits go in a release that was not read.
TRAITS = [
    trait
    for trait in vars(traits).values()
    if isinstance(trait, traits.Trait) and trait not in ANNOUNCED
]
LIMITS = {"parallel.invalid", "args.conflict", "gpu.uuid"}


def test_every_span_lies_between_releases_that_were_read():
    read = {Version(version) for version in table().releases} | {Version("0")}
    spans = [tuple(map(Version, span)) for t in TRAITS for span in (t.came, t.went) if span]
    assert [span for span in spans if not set(span) <= read or span[0] > span[1]] == []
    assert len({trait.meaning for trait in TRAITS}) == len(TRAITS)


def test_an_announced_change_is_reviewed_once_its_release_is_read():
    assert [trait for trait in ANNOUNCED if Version(trait.went[1]) <= Version(NEWEST_VERSION)] == []


UNCHECKED = [
    (NEXT_VERSION, {}),
    ("1.2.0", {}),
    (f"{NEXT_PATCH}.dev7+g12ab", {}),
    (NEWEST_VERSION, {"edited": True}),
]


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
