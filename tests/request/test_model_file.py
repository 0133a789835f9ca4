"""One model file serves on any machine, below the user's flags and variables."""

import pytest

from lab.models import sparse_gguf
from support.cases import CASES
from support.models import model
from support.planning import gpu, gpu_node, llama_pod, plan, vllm_pod
from support.saving import SAVED_AS

CUDA = llama_pod("32Gi", cpus=8, gpus=[gpu("12Gi")], llama_server={"device": "cuda"})


@pytest.fixture
def planned(tmp_path):
    def plan_with(machine, text, *args, **env):
        path = tmp_path / "model.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return plan(machine, *args, PREFLIGHT_CONFIG=path, **env)

    return plan_with


def six_lines():
    text = (CASES / "six-line-model.yaml").read_text()
    return text.replace("/mnt/models", str(sparse_gguf("llama-3.1-8b")))


def test_six_lines_run_well_on_a_gpu_and_on_a_cpu(planned):
    on_gpu, on_cpu = planned(CUDA, six_lines()), planned(llama_pod(cpus=8), six_lines())
    assert (on_gpu.memory.place, on_gpu.value("--alias")) == ("CUDA0", "assistant")
    assert "33 of 33 layers" in on_gpu.said("offload.fit")
    for each in (on_gpu, on_cpu):
        assert (each.refused, each.value("--threads")) == (False, "2")
        assert each.memory.context >= 8192


@pytest.mark.parametrize("way", SAVED_AS)
def test_however_it_is_saved(planned, way):
    assert planned(CUDA, SAVED_AS[way](six_lines())).argv == planned(CUDA, six_lines()).argv


def test_however_it_is_typed(planned):
    typed = (
        six_lines().replace("num_cpus: 2", 'Num-CPUs: "2"').replace("llama_server", "Llama-Server")
    )
    typed += "llama_server_config:\n  n_ctx: null\n  threads:\nvllm_engine_kwargs:\n"
    assert planned(CUDA, typed).argv == planned(CUDA, six_lines()).argv


def test_a_low_cpu_hint_does_not_starve_the_slots(planned):
    text = six_lines() + "llama_server_config: {parallel: 4, n_ctx: 2048}"
    assert [planned(CUDA, text).value(flag) for flag in ("--threads", "--ctx-size")] == [
        "4",
        "8192",
    ]


def test_unknown_memory_skips_sizing(planned):
    assert planned(llama_pod() | {"memory": {"total": 0}}, six_lines()).value("--ctx-size") is None


def test_flags_and_variables_win_over_the_file(planned):
    text = six_lines() + "llama_server_config: {n_ctx: 2048, extra_args: [--jinja, -b, '64']}"
    result = planned(CUDA, text, "-a", "mine", "-b", 128, LLAMA_ARG_CTX_SIZE=4096)
    assert (result.value("--alias"), result.value("-b"), result.memory.context) == (
        None,
        "128",
        4096,
    )
    assert "--jinja" in result.argv


def test_without_a_loader_one_file_serves_on_any_machine(planned):
    text = f"name: chat\nmodel: {model()}\nnum_gpus: 0.5\n"
    assert planned(gpu_node(gpu()), text).value("--gpu-memory-utilization") == "0.5"
    assert "kv.sized" in planned(vllm_pod(), text).codes("change")


def test_an_entry_of_a_models_list_works_unchanged(planned):
    text = f"""
    models:
      - name: chat
        model: {model("llama-8b")}
        usecase: embed
        loader: vllm
        num_gpus: 2
        num_replicas: 3
        vllm_engine_kwargs:
          max_model_len: 4096
          enforce_eager: true
          trust_remote_code: false
          quantization: null
          limit_mm_per_prompt: {{image: 2}}
    """
    result = planned(gpu_node(gpu(), gpu()), text)
    assert " ".join(result.argv[3:]) == (
        '--max-model-len 4096 --enforce-eager --limit-mm-per-prompt {"image": 2} '
        "--served-model-name chat --runner pooling --tensor-parallel-size 2"
    )
    assert "num_replicas" in result.said("config.ignored")


def test_a_misspelt_key_gets_a_suggestion(planned):
    result = planned(
        vllm_pod(), f"model: {model()}\nnum_gpu: 1\nvllm_engine_kwargs: {{max_modle_len: 1}}"
    )
    assert "model.yaml:2" in result.said("config.unknown-key")
    assert all(
        key in result.said("config.unknown-key") for key in ("`num_gpus`", "`max_model_len`")
    )


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("num_gpus: 1.5", "config.invalid"),
        ("usecase: dance", "config.invalid"),
        ("models: [{name: a}, {name: b}]", "config.invalid"),
        ("name: [", "config.invalid"),
        ("num_gpus: 1\nvllm_engine_kwargs: {tensor_parallel_size: 2}", "config.conflict"),
    ],
)
def test_a_file_that_cannot_be_followed_is_refused(planned, text, code):
    assert "model.yaml" in planned(gpu_node(gpu(), gpu()), text, model("llama-8b")).refusal(code)
