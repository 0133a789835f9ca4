"""What holds for every request. Hypothesis runs from a fixed seed."""

import json

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from entrypoint.core import report
from lab.models import sparse_gguf
from support.models import model
from support.planning import AVX2, BF16, gpu, gpu_node, llama_pod, plan, vllm_pod
from support.vllm_releases import NEWEST_VERSION

VERSIONS = st.sampled_from(
    ["0.4.1", "0.6.4", "0.9.1", "0.16.0", "0.27.1", "0.32.0", NEWEST_VERSION]
)
MEBIBYTES = st.integers(9, 16).flatmap(lambda power: st.integers(2**power, 2 ** (power + 1)))
LLAMA_FLAGS = [
    "-np 3",
    "-ctk q8_0",
    "-ub 256",
    "-fa off",
    "--swa-full",
    "-kvu",
    "-t 1",
    "--embeddings",
]
VLLM_FLAGS = [
    "--dtype half",
    "--max-num-seqs 4",
    "--block-size 32",
    "-O3",
    "--swap-space 1",
    "--task embed",
]


@st.composite
def starts(draw):
    """A machine for any amount of memory, and arguments."""
    is_llama, on_gpu = draw(st.booleans()), draw(st.booleans())
    flags = draw(
        st.lists(st.sampled_from(LLAMA_FLAGS if is_llama else VLLM_FLAGS), max_size=3, unique=True)
    )
    version, cpu = draw(VERSIONS), draw(st.sampled_from([AVX2, BF16]))
    identity = {"uid": 7, "named": False, "writable": ["/tmp"]}

    def machine(mib):
        size = f"{mib}Mi"
        if is_llama and on_gpu:
            return llama_pod("64Gi", gpus=[gpu(size)], llama_server={"device": "cuda"})
        if is_llama:
            return llama_pod(size)
        if on_gpu:
            return gpu_node(gpu(size), version=version)
        return vllm_pod(
            size, version=version, flags=cpu, identity=identity, tcmalloc="/libtcmalloc.so"
        )

    if is_llama:
        named = ["-m", sparse_gguf(draw(st.sampled_from(["qwen3-0.6b", "gemma-3-1b", "jamba"])))]
    else:
        named = [model(draw(st.sampled_from(["smol", "llama-8b", "gemma-4b", "hybrid-9b"])))]
    return machine, [*named, *" ".join(flags).split()]


@settings(max_examples=80)
@given(starts(), MEBIBYTES)
def test_planning_a_plan_changes_nothing(start, mib):
    machine, args = start
    first = plan(machine(mib), *args)
    assume(not first.refused)
    second = plan(machine(mib), *first.argv, **first.env_after({}))
    assert (second.argv, dict(second.env_set), second.env_unset) == (first.argv, {}, ())
    assert not second.refused


@settings(max_examples=80)
@given(starts(), MEBIBYTES, st.floats(1, 2))
def test_more_memory_never_gives_less_context(start, mib, factor):
    machine, args = start
    less, more = plan(machine(mib), *args), plan(machine(int(mib * factor)), *args)
    assume(not less.refused and less.value("--dtype") == more.value("--dtype"))
    assert not more.refused
    assume("memory.kv-cache" not in less.codes() and "memory.weights" not in less.codes())
    assume(less.memory.place == more.memory.place)  # a GPU too small for one layer is not used
    assert more.memory.context >= less.memory.context


@settings(max_examples=80)
@given(starts(), MEBIBYTES)
def test_a_plan_exceeds_its_budget_only_with_a_warning(start, mib):
    machine, args = start
    planned = plan(machine(mib), *args)
    warned = any(code.startswith("memory.") for code in planned.codes("warning", "error"))
    assert warned or planned.memory.total <= planned.memory.limit


@settings(max_examples=60)
@given(st.integers(2, 32).map(lambda n: n * 256), st.data())
def test_the_users_context_survives_in_every_spelling(tokens, data):
    spelling = data.draw(
        st.sampled_from(
            [
                *(f"{flag}|{{}}" for flag in ("--max-model-len", "--max_model_len", "--max-model")),
                "--max-model-len={}",
                "--max-model-len {}",
                "--max-model-len|99|--max_model_len={}",
                "-c|{}",
                "--ctx-size|{}",
                "--ctx_size|{}",
                "--ctx-size={}",
                "-c|99|-c|{}",
                "",
            ]
        )
    )
    words = spelling.format(tokens).split("|") if spelling else []
    if spelling.startswith("--max"):
        planned = plan(vllm_pod("2Gi"), model(), *words)
    else:
        env = {} if words else {"LLAMA_ARG_CTX_SIZE": tokens}
        planned = plan(llama_pod("1536Mi"), "-m", sparse_gguf("qwen3-0.6b"), *words, **env)
    assert planned.memory.context == tokens


@settings(max_examples=100)
@given(
    st.text("abcdefXYZ0123456789", min_size=8, max_size=20).map("sk-{}".format),
    st.sampled_from(
        [
            "--api-key|{}",
            "--api_key={}",
            "--api-key {}",
            "--api-key|'{}'",
            "--hf-token|{}",
            "--port 1 --api-key {}",
            "--port|1 --api-key {}",
            "--api-key|other|{}",
            '--kv-transfer-config|{{"password": "{}"',
            "--port|$(HF_TOKEN)",
            "--api-ke|{}",
        ]
    ),
    st.booleans(),
)
def test_no_secret_appears_in_any_output(secret, spelling, is_llama):
    named = (llama_pod(), "-m", sparse_gguf("jamba")) if is_llama else (vllm_pod(), model())
    env = {"HF_TOKEN": secret} if "$" in spelling else {}
    planned = plan(*named, *spelling.format(secret).split("|"), **env)
    lines = [report.finding_as_text(finding, planned.secrets) for finding in planned.findings]
    shown = [
        *lines,
        report.plan_as_text(planned.plan),
        json.dumps(report.plan_as_json(planned.plan)),
    ]
    assert secret not in "".join(shown)
    assert any(secret in word for word in planned.argv)
