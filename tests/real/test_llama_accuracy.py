"""Planned sizes against what the real llama-server logs."""

import random
import re

import pytest

from entrypoint.engines.llama.memory.footprint import encoder_graph
from entrypoint.model.files import Folder
from entrypoint.model.gguf.description import VERIFIED
from entrypoint.model.gguf.file_set import encoder_of, read_splits
from lab.layer_kinds import KINDS
from lab.llama import OLDEST, PREVIOUS, software_gpus
from lab.models import sparse_gguf, sparse_projector
from lab.pod import MIB
from lab.sparse_gguf import SHAPES
from support.llama import bare, launched, llama_env, logged_mib, slot_context
from support.measured import KV_TABLE
from support.planning import plan_json

pytestmark = pytest.mark.llama

MORE_PLACEMENTS = [
    *[("qwen3-0.6b", 1, f"-ngl {layers}") for layers in (1, 16, 28, 29, 999)],
    ("qwen3-0.6b", 2, "-ngl 99 -ts 3,1"),
    ("qwen3-0.6b", 2, "-ngl 99"),
    ("qwen3-0.6b", 2, ""),
    ("qwen3-0.6b", 1, "-ngl 99 -nkvo"),
    ("gemma-3-1b", 2, "-ngl 20 -ts 1,2"),
]


def compare(shape, flags, build=None):
    args = ["-m", sparse_gguf(shape), *flags.split(), "--no-warmup"]
    # Neither fitting nor repacking changes the cache, and both take time.
    args += ["-lv", "4", "-fit", "off", "--no-repack"] if build != OLDEST else []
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


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 24))]
)
def test_kv_over_random_flags(seed):
    shapes = ["gemma-3-1b", "qwen3-0.6b", "gemma2", "gemma-3-1b", "jamba", "cohere2"]
    compare(shapes[seed % len(shapes)], random_flags(seed))


@pytest.mark.parametrize("flags", ["-c 16384", "-c 9000 -np 3"])
@pytest.mark.parametrize("kind", KINDS)
def test_kv_of_every_kind_of_layer(kind, flags):
    compare(kind, flags)


@pytest.mark.parametrize("shape", ["gemma2", "jamba", "deepseek2"])
def test_kv_on_the_previous_build(shape):
    compare(shape, "-c 9000", PREVIOUS)


def test_every_verified_architecture_is_compared_here():
    compared = {SHAPES[row[0]].arch for row in KV_TABLE} | set(KINDS)
    assert set(VERIFIED) == compared


@pytest.mark.usefixtures("current_llama")
@pytest.mark.parametrize("flags", ["-np 2", "--kv-unified-per-slot 1024"])
def test_the_pool_where_no_context_is_given(flags):
    args = ["-m", sparse_gguf("qwen2"), *flags.split(), "--no-warmup", "-lv", 4]
    planned = plan_json(*args, env=llama_env())["memory"]
    with bare(*args) as server:
        assert planned["kv_cache"] / MIB == pytest.approx(logged_mib(server.log, "KV"), abs=1)
        assert planned["context"] == slot_context(server)


@pytest.mark.usefixtures("current_llama")
def test_repacked_weights():
    args = ["-m", sparse_gguf("qwen3-0.6b"), "-c", 256, "--no-warmup", "-lv", 4]
    findings = plan_json(*args, env=llama_env(PREFLIGHT_MEMORY="128Mi"))["findings"]
    (size,) = (f["numbers"]["size"] for f in findings if f["code"] == "weights.repack")
    with bare(*args) as server:
        logged = logged_mib(server.log, "model", "(?:CPU_REPACK|AMX)")
    assert size / MIB == pytest.approx(logged, rel=0.15)  # AMX pads its blocks


@pytest.mark.usefixtures("current_llama")
@pytest.mark.parametrize(("name", "flash"), [("smolvlm", "off"), ("siglip-896", "on")])
def test_a_projectors_graph(name, flash):
    path = sparse_projector(name)
    encoder = encoder_of(read_splits(Folder(str(path.parent)), path.name))
    with bare("-m", sparse_gguf("qwen2"), "-c", 512, "-mm", path, "-fa", flash, "-lv", 4) as server:
        logged = float(re.findall(r"compute buffer size = +([\d.]+)", server.log)[-1])
    assert encoder_graph(encoder, flash == "on") / MIB == pytest.approx(logged, rel=0.05)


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
