"""Test the memory that LoRA's slots and adapters take."""

from lab.oracle import additions
from support.adapters import write_adapter
from support.lora import LORA_NODE, serving_adapters
from support.models import model
from support.option_names import RANK
from support.planning import gpu, gpu_node, plan, vllm_pod


def test_slots_are_within_a_tenth_of_what_vllm_allocated(tmp_path):
    recorded = [addition for addition in additions.recorded() if addition.slots]
    ratios = [(one, additions.ratios(one, tmp_path)["slots"]) for one in recorded]
    assert len(ratios) > 100
    assert [(one, x) for one, x in ratios if not 0.9 <= x <= 1.1] == []


def test_slots_come_out_of_the_kv_cache():
    plain = plan(LORA_NODE, model("llama-8b"), "--max-model-len", 4096).memory
    flags = ("--enable-lora", "--max-loras", 8, RANK, 64)
    planned = plan(LORA_NODE, model("llama-8b"), "--max-model-len", 4096, *flags)
    allocated = 8 * 4 * 92_356_608  # vLLM takes 92,356,608 bytes for one slot of rank 16.
    assert planned.memory.weights - plain.weights == allocated
    assert plain.kv_cache - planned.memory.kv_cache == allocated
    assert "memory.unsized" not in planned.codes()


def test_slots_shorten_the_context_on_cpu():
    def context(*flags):
        return plan(vllm_pod("24Gi"), model("llama-8b"), *flags).memory.context

    assert context("--enable-lora", "--max-loras", 8, RANK, 64) < context() - 15_000
    assert context("--max-loras", 8, RANK, 64) == context("--no-enable-lora") == context()


def test_embeddings_have_slots_only_on_request_in_the_newest_release():
    def weights(version, *flags):
        return plan(
            gpu_node(gpu(), version=version), model(), "--enable-lora", *flags
        ).memory.weights

    asked = weights("0.35.0", "--enable-lora-embedding-modules")
    assert weights("0.35.0") < weights("0.32.0") == asked


def test_the_host_keeps_as_many_adapters_as_it_may(tmp_path):
    adapters = [write_adapter(tmp_path / str(rank), rank) for rank in (4, 8, 16)]

    def kept(flags, **env):
        return serving_adapters(*adapters, flags=flags, machine=vllm_pod(), **env).memory.overheads[
            "adapters"
        ]

    each_rank = 30 * 2 * 576 * 2
    assert (kept(""), kept("--max-cpu-loras 9")) == (16 * each_rank, 28 * each_rank)
    assert kept("", VLLM_ALLOW_RUNTIME_LORA_UPDATING="True") > 100 * each_rank
