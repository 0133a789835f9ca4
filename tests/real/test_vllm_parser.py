"""Our reading of vLLM's arguments, against vLLM 0.32's own parser."""

import random

import pytest

from entrypoint.engines.vllm.arguments.grammar import VllmGrammar
from entrypoint.engines.vllm.install.release import Release
from lab.vllm import vllm_env
from support.models import model
from support.planning import AVX2, BF16, machine_of, plan, run
from support.vllm import parsed_by_vllm

pytestmark = pytest.mark.vllm

# Each setting's key in vLLM's namespace, and ways to spell it.
SETTINGS = {
    "max_model_len": [
        "--max-model-len|2k",
        "--max_model_len=1K",
        "--max-model|auto",
        "--max-model-len|-1",
    ],
    "dtype": ["--dtype|bfloat16", "--dtype=float32", "--dtype|half|--dtype|bfloat16"],
    "max_num_seqs": ["--max-num-seqs|3", "--max_num_seqs=200", "--max-num-seq|5"],
    "kv_cache_memory_bytes": ["--kv-cache-memory|500M", "--kv-cache-memory-bytes=0.6g"],
    "enforce_eager": ["--enforce-eager", "--no-enforce-eager", "--enforce_eager"],
    "compilation_config": ["-cc.mode=0", '--compilation-config|{"mode": 3}', "-cc.mode|3"],
    "optimization_level": ["-O3", "-O|1", "-O=2"],
    "served_model_name": ["--served-model-name|a|b", "--served_model_name=my model"],
    "hf_overrides": ["--hf-overrides.a.b|1", '--hf-overrides|{"a": "x --port 1"}'],
    "api_key": ["--api-key|one|two"],
    "block_size": ["--block-size=32"],
    "port": ["--port|1|--port|9000", "--port=81"],
    "tensor_parallel_size": ["-tp|1", "-tp=1"],
    "enable_prefix_caching": ["--no-enable-prefix-caching"],
    "tokenizer_mode": ["--config|{config}"],
}
NEEDING_REPAIR = [
    "--swap-space|4",
    "--disable-log-requests",
    "--device|cpu",
    "--task|generate",
    "--seed 3",
    "--cuda-graph-sizes|64",
    "--trust-remote-code=true",
    "--guided-decoding-backend|xgrammar",
    "--num-scheduler-steps=8",
]


def request(seed, config):
    """The keys that the user set, their valid arguments, and those with broken ones among them."""
    pick = random.Random(seed)
    keys = pick.sample(list(SETTINGS), pick.randint(0, 6))
    options = [pick.choice(SETTINGS[key]).replace("{config}", str(config)) for key in keys]
    named = pick.choice(["{}", "--model|{}", "--model={}"]).format(model())
    broken = pick.sample(NEEDING_REPAIR, pick.randint(0, 2))
    return (
        [*keys, "model"],
        "|".join([named, *options]).split("|"),
        "|".join([named, *broken, *options]).split("|"),
    )


@pytest.fixture(scope="module")
def snapshot():
    return run("snapshot", env=vllm_env()).stdout


@pytest.fixture(scope="module")
def compared(snapshot, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parser")
    (folder / "vllm.yaml").write_text("tokenizer-mode: slow\n")
    requests, argvs = [request(seed, folder / "vllm.yaml") for seed in range(300)], []
    install = {
        "version": "0.32.0",
        "device": "cpu",
        "flags": machine_of(snapshot).installs["vllm"].flags,
    }
    for seed, (_, valid, given) in enumerate(requests):
        pod = {
            "cpu": {"visible": 8, "limit": 2, "flags": [AVX2, BF16][seed % 2]},
            "memory": {"limit": ["2Gi", "4Gi", "32Gi"][seed % 3]},
            "vllm": install,
        }
        argvs += [["serve", *valid], plan(pod, *given, INFERENCE_SERVICE_NAME="chat").argv[1:]]
    return requests, argvs, parsed_by_vllm(argvs, folder)


def test_every_plan_parses_and_keeps_the_users_values(compared):
    requests, argvs, real = compared
    for n, (keys, _, _) in enumerate(requests):
        bare, planned = real["parsed"][2 * n : 2 * n + 2]
        assert bare is not None, argvs[2 * n]
        assert planned is not None, argvs[2 * n + 1]
        assert {key: planned[key] for key in keys} == {key: bare[key] for key in keys}


def test_every_flag_takes_as_many_values_as_we_think(compared, snapshot):
    grammar = VllmGrammar(Release(machine_of(snapshot).installs["vllm"]))
    ours = {name: (flag := grammar.flag(name)) and flag.arity for name in compared[2]["flags"]}
    assert ours == compared[2]["flags"]
