"""Test the choice of a dtype on CPU."""

import pytest

from support.cpu_peaks import on_avx2
from support.models import model
from support.planning import AVX2, plan, vllm_pod


@pytest.mark.parametrize(
    ("name", "memory", "flags", "dtype"),
    [
        ("smol", "4Gi", "", "float32"),
        ("smol", "2Gi", "", None),
        ("hybrid-9b", "200Gi", "", None),
        ("qwen-awq", "200Gi", "", None),
        ("smol", "4Gi", "--dtype bfloat16", "bfloat16"),
        (
            "smol",
            "4Gi",
            "--dtype half --max-model-len 8192 --kv-cache-memory-bytes 200M",
            "bfloat16",
        ),
    ],
)
def test_float32_is_chosen_only_where_it_costs_nothing(name, memory, flags, dtype):
    assert plan(vllm_pod(memory, flags=AVX2), model(name), *flags.split()).value("--dtype") == dtype


@pytest.mark.parametrize(
    ("memory", "dtype"), [("3Gi", None), ("3.5Gi", None), ("4Gi", None), ("5Gi", "float32")]
)
def test_float32_waits_for_room_to_encode_a_picture(vision, memory, dtype):
    planned = on_avx2(memory, vision)
    assert (planned.value("--dtype"), planned.memory.context) == (dtype, 8192)
    assert planned.codes("warning", "error") == []


def test_the_memory_that_float32_asks_for_is_enough(vision):
    asked = on_avx2("3Gi", vision).said("dtype.cpu-float32").split("memory: ")[1].split("}")[0]
    assert on_avx2(asked, vision).value("--dtype") == "float32"
