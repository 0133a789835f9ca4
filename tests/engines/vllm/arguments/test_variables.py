"""Test the variables that vLLM crashes on or is slowed by."""

from support.cards import H100_79GI
from support.models import model
from support.planning import gpu_node, plan, vllm_pod
from support.vllm_arguments import as_asked


def test_a_service_named_vllm_does_not_break_the_start():
    links = {"VLLM_PORT": "tcp://10.0.0.1:8000", "VLLM_SERVICE_HOST": "10.0.0.1"}
    assert set(plan(vllm_pod(), model(), **links, REDIS_PORT="tcp://a:1").env_unset) == set(links)
    assert plan(vllm_pod(), model(), VLLM_PORT=5000).env_unset == ()


def test_settings_that_hurt_warn_and_stand():
    env = {"VLLM_TRACE_FUNCTION": 1, "OMP_NUM_THREADS": 32, "PREFLIGHT_MEMROY": "1Gi"}
    planned = plan(vllm_pod(), model(), "--host", "127.0.0.1", **env)
    codes = {"env.debugging", "threads.too-many", "env.unknown", "listen.loopback"}
    assert set(planned.codes("warning")) == codes
    assert not set(env) & set(planned.env_set)


def test_a_variable_of_the_cpu_build_does_not_refuse_a_gpu_start():
    env = {"VLLM_CPU_KVCACHE_SPACE": "0.5"}
    assert "env.number" in as_asked(gpu_node(H100_79GI, version="0.8.5"), model(), **env).codes()
    assert plan(vllm_pod("16Gi", version="0.9.1"), model(), **env).refusal("env.number")
