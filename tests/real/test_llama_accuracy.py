"""Planned sizes against what the real llama-server logs."""

import random
import re

import pytest

from lab.layer_kinds import KINDS
from lab.llama import CURRENT, OLDEST, software_gpus
from lab.models import sparse_gguf
from lab.pod import MIB
from support.llama import launched, llama_env, logged_mib, slot_context
from support.measured import KV_TABLE
from support.planning import plan_json

MORE_PLACEMENTS = [
    *[("qwen3-0.6b", 1, f"-ngl {layers}") for layers in (1, 16, 28, 29, 999)],
    ("qwen3-0.6b", 2, "-ngl 99 -ts 3,1"),
    ("qwen3-0.6b", 2, "-ngl 99"),
    ("qwen3-0.6b", 2, ""),
    ("qwen3-0.6b", 1, "-ngl 99 -nkvo"),
    ("gemma-3-1b", 2, "-ngl 20 -ts 1,2"),
]


def compare(shape, flags, build=CURRENT):
    args = ["-m", sparse_gguf(shape), *flags.split(), "--no-warmup"]
    args += ["-lv", "4", "-fit", "off"] if build == CURRENT else []
    planned = plan_json(*args, env=llama_env(build))["memory"]
    with launched(*args, build=build) as server:
        assert planned["kv_cache"] / MIB == pytest.approx(logged_mib(server.log, "KV|RS"), abs=1)
        assert planned["context"] == slot_context(server)


def random_flags(seed):
    pick = random.Random(seed)
    quantised = ["q8_0", "q4_0", "q5_1", "iq4_nl", "bf16", "f32"]
    flags = [f"-c {pick.randrange(300, 20000)}"]
    optional = [
        f"-np {pick.randint(1, 6)}",
        pick.choice(["-kvu", "--no-kv-unified"]),
        f"-ub {pick.choice([64, 300, 1024, 4096])}",
        f"-b {pick.choice([128, 1024, 4096])}",
        f"-ctk {pick.choice(quantised)}",
        pick.choice(["-fa off", f"-fa on -ctv {pick.choice(quantised)}"]),
        pick.choice(["--swa-full", ""]),
    ]
    return " ".join(flags + [flag for flag in optional if pick.random() < 0.5])


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "flags"), [row[:2] for row in KV_TABLE])
def test_kv_over_the_measured_table(shape, flags):
    compare(shape, flags)


@pytest.mark.parametrize("seed", range(24))
def test_kv_over_random_flags(seed):
    shapes = ["gemma-3-1b", "qwen3-0.6b", "gemma2", "gemma-3-1b", "jamba", "cohere2"]
    compare(shapes[seed % len(shapes)], random_flags(seed))


@pytest.mark.parametrize("flags", ["-c 16384", "-c 9000 -np 3"])
@pytest.mark.parametrize("kind", KINDS)
def test_kv_of_every_kind_of_layer(kind, flags):
    compare(kind, flags)


@pytest.mark.parametrize("flags", ["-c 5000 -np 3", "-c 5000 -np 2 -kvu -fa -ctv q8_0"])
@pytest.mark.parametrize("shape", ["gemma-3-1b", "jamba", "deepseek2"])
def test_kv_on_the_oldest_build(shape, flags):
    compare(shape, flags.replace(" -ctv q8_0", "") if shape == "deepseek2" else flags, OLDEST)


@pytest.mark.parametrize(
    ("shape", "gpus", "flags"),
    [
        ("qwen3-0.6b", 1, "-ngl 2"),
        ("qwen3-0.6b", 2, "-ngl 11 -ts 4,7"),
        *(pytest.param(*placement, marks=pytest.mark.slow) for placement in MORE_PLACEMENTS),
    ],
)
def test_layers_and_kv_land_where_planned(shape, gpus, flags):
    args = ["-m", sparse_gguf(shape), "-c", 4096, *flags.split(), "--no-warmup", "-lv", 5]
    env = software_gpus(gpus)
    findings = plan_json(*args, env=llama_env(**env))["findings"]
    budgets = dict(f["message"].split(": ") for f in findings if f["code"] == "memory")
    with launched(*args, **env) as server:
        log = server.log
    homes = dict(
        re.findall(
            r"layer +(\d+) assigned to device (\w+)", log[log.rindex("loading model tensors") :]
        )
    )
    assert set(homes.values()) | {"CPU"} == {place.replace("host", "CPU") for place in budgets}
    for place, budget in budgets.items():
        planned = re.search(r"KV cache (\d+) MiB", budget)
        logged = logged_mib(log, "KV", "(?:CPU|Vulkan_Host)" if place == "host" else place)
        assert float(planned[1] if planned else 0) == pytest.approx(logged, abs=1)
