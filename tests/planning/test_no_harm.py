"""An optional change is left out if it would cause a refusal."""

import pytest

from lab.models import sparse_gguf
from support.models import model
from support.planning import gpu, gpu_node, llama_pod, plan, vllm_pod


@pytest.mark.parametrize("text", [None, "port: [", "dtype: fp64", "no-such-flag: 1", "port:"])
def test_a_config_file_that_vllm_ignores_is_not_loaded_where_that_would_fail(text, tmp_path):
    path = tmp_path / "vllm.yaml"
    if text:
        path.write_text(text)
    machine = vllm_pod()
    machine["vllm"]["flags"] = ["--port", "--host", "--max-model-len", "--config", "--dtype"]
    planned = plan(machine, model(), f"--config={path}")
    assert (planned.refused, planned.value("--config")) == (False, None)
    assert planned.codes("warning") == ["change.withheld"]
    assert "kv.sized" in planned.codes("change")


def test_a_sound_config_file_is_still_loaded(tmp_path):
    (tmp_path / "vllm.yaml").write_text("max-model-len: 1024")
    planned = plan(vllm_pod(), model(), f"--config={tmp_path}/vllm.yaml")
    assert (planned.value("--config"), planned.memory.context) == (f"{tmp_path}/vllm.yaml", 1024)


def test_a_number_that_llama_server_misreads_is_not_rewritten_into_a_refusal():
    planned = plan(llama_pod("1Gi"), "-m", sparse_gguf("qwen3-0.6b"), "-c", "32k")
    assert (planned.refused, planned.value("-c")) == (False, "32k")
    assert "32k" in planned.said("change.withheld")


def test_a_start_that_fails_either_way_is_refused_for_its_last_obstacle():
    planned = plan(gpu_node(gpu("12Gi"), gpu("12Gi"), shm="64Mi"), model("llama-8b"))
    assert planned.refusal("shm.small")


def test_a_refusal_names_no_fault_that_only_our_change_would_bring():
    assert plan(vllm_pod(), model(), "--config=/absent.yaml", "--dtype", "fp64").refusal(
        "args.invalid"
    )


def test_a_share_that_the_user_set_is_never_left_out():
    planned = plan(gpu_node(gpu("80Gi")), model("llama-8b"), PREFLIGHT_GPU_MEMORY="8Gi")
    assert planned.refusal("memory.weights")


@pytest.mark.parametrize("version", ["0.9.1", "0.19.1", "0.26.0"])
def test_a_small_shm_only_warns_where_vllm_does_not_check_it(version):
    planned = plan(gpu_node(gpu(), gpu(), version=version, shm="64Mi"), model("llama-8b"), "-tp", 2)
    assert (planned.refused, "shm.small" in planned.codes("warning")) == (False, True)
