"""Test the ranks of LoRA adapters against --max-lora-rank."""

import pytest

from support.adapters import write_adapter
from support.lora import serving_adapters
from support.models import model
from support.option_names import RANK
from support.planning import gpu, gpu_node, plan


@pytest.mark.parametrize(
    ("rank", "settings", "cap"),
    [(16, {}, None), (17, {}, "32"), (300, {}, "320"), (8, {"rank_pattern": {"q_proj": 64}}, "64")],
)
def test_an_unset_cap_is_raised_to_the_widest_adapter(rank, settings, cap, tmp_path):
    planned = serving_adapters(
        write_adapter(tmp_path / "a", 4), write_adapter(tmp_path, rank, **settings)
    )
    assert (planned.value(RANK), planned.refused) == (cap, False)


def test_the_users_cap_stays_and_the_start_is_refused(tmp_path):
    said = serving_adapters(write_adapter(tmp_path, 48), flags=f"{RANK} 32").refusal("lora.rank")
    assert f"{tmp_path} has rank 48" in said
    assert f"{RANK} 64" in said


def test_a_rank_beyond_every_cap_is_refused(tmp_path):
    assert "merge the adapter" in serving_adapters(write_adapter(tmp_path, 1024)).refusal(
        "lora.rank"
    )


@pytest.mark.parametrize(
    ("version", "rank", "settings"),
    [("0.6.6", 32, {}), ("0.99.0", 32, {}), ("0.31.0", 8, {"rank_pattern": {"q_proj": 32}})],
)
def test_a_start_that_may_serve_only_warns(version, rank, settings, tmp_path):
    adapter, machine = write_adapter(tmp_path, rank, **settings), gpu_node(gpu(), version=version)
    planned = serving_adapters(adapter, flags=f"{RANK} 16", machine=machine)
    assert "lora.rank" in planned.codes("warning")
    assert not planned.refused


@pytest.mark.parametrize(("version", "cap", "fix"), [("0.32.0", 24, 32), ("0.7.3", 512, 256)])
def test_a_cap_that_vllm_does_not_take_is_refused(version, cap, fix):
    planned = plan(gpu_node(gpu(), version=version), model(), "--enable-lora", RANK, cap)
    assert f"{RANK} {fix}" in planned.refusal("lora.rank")
