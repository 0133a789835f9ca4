"""PREFLIGHT_SKIP turns off the findings that it names, and gets past a bad setting."""

import pytest

from support.models import model
from support.planning import gpu, gpu_node, plan, vllm_pod


def test_skipping_modes_leaves_a_missing_model_refused():
    assert plan(vllm_pod(), "/absent/model", PREFLIGHT_SKIP="mode").refusal("model.missing")
    assert not plan(vllm_pod(), "/absent/model", PREFLIGHT_SKIP="mode, MODEL").refused


def test_a_misspelt_code_warns_and_the_others_hold():
    planned = plan(vllm_pod(), model(), PREFLIGHT_SKIP="kv.sised,threads")
    assert "did you mean `kv.sized`" in planned.said("skip.unknown")
    assert "OMP_NUM_THREADS" not in planned.env_set


def test_strict_mode_launches_with_a_skip_that_names_nothing():
    env = {"PREFLIGHT_MODE": "strict", "PREFLIGHT_SKIP": "args.conflict.no-such-rule"}
    planned = plan(gpu_node(gpu()), model(), **env)
    assert (planned.codes("warning"), planned.refused) == (["skip.unknown"], False)


@pytest.mark.parametrize("name", ["MEMORY", "CPUS", "MODE", "MIN_CONTEXT", "LOG_FORMAT", "WAIT"])
def test_skipping_all_gets_past_a_bad_setting(name):
    planned = plan(vllm_pod(), model(), PREFLIGHT_SKIP="all", **{f"PREFLIGHT_{name}": "lots"})
    assert planned.argv == ("vllm", "serve", str(model()))
