"""Each conflict is found, has a near miss that is not, and can be skipped by its own name."""

from typing import NamedTuple

import pytest

from entrypoint.commands.explain import explain
from entrypoint.core import codes, report
from entrypoint.core.errors import UsageError
from entrypoint.core.registry import registry
from entrypoint.engines.llama.arguments import conflicts as llama_conflicts
from entrypoint.engines.vllm.arguments import conflicts as vllm_conflicts
from entrypoint.rules.conflicts import Conflict
from lab.models import sparse_gguf, sparse_projector
from lab.sparse_gguf import make_gguf
from support.checking import check_one, pod
from support.models import model
from support.planning import gpu, gpu_node, llama_pod, plan, vllm_pod

H100 = gpu("80Gi", "9.0")
NODE, PAIR = gpu_node(H100), gpu_node(H100, H100)
LLAMA = llama_pod("32Gi")
ALLOCATOR = "PYTORCH_CUDA_ALLOC_CONF"
EXPANDABLE = f"{ALLOCATOR}=expandable_segments:True"
NIXL = '--kv-transfer-config {"kv_connector":"NixlConnector"}'
LMCACHE = '--kv-transfer-config {"kv_connector":"LMCacheConnectorV1"}'
TOOLS, BATCH = "--enable-auto-tool-choice", "--max-num-batched-tokens"
KEY, CERT = "--ssl-key-file", "--ssl-cert-file"


def llama_build(number):
    return llama_pod("32Gi", llama_server={"device": "cpu", "version": number})


class Case(NamedTuple):
    """A start is written as in a shell, with variables first and a model's shape after `@`."""

    machine: dict
    faulty: str
    near_miss: str
    level: str
    about: str


CASES = {
    "tool-parser": Case(
        NODE,
        f"@smol {TOOLS}",
        f"@smol {TOOLS} --tool-call-parser hermes",
        "error",
        f"{TOOLS} --tool-call-parser",
    ),
    "reasoning-parser": Case(
        gpu_node(H100, version="0.8.2"),
        "@smol --enable-reasoning",
        "@smol --enable-reasoning --reasoning-parser deepseek_r1",
        "error",
        "--enable-reasoning --reasoning-parser",
    ),
    "log-outputs": Case(
        gpu_node(H100, version="0.11.0"),
        "@smol --enable-log-outputs",
        "@smol --enable-log-outputs --no-disable-log-requests",
        "error",
        "--enable-log-outputs --enable-log-requests",
    ),
    "lora-modules": Case(
        NODE,
        "@smol --lora-modules a=org/a --no-enable-lora",
        "@smol --lora-modules a=org/a --enable-lora",
        "error",
        "--lora-modules --enable-lora",
    ),
    "request-metrics": Case(
        NODE,
        "@smol --enable-per-request-metrics --disable-log-stats",
        "@smol --no-enable-per-request-metrics --disable-log-stats",
        "error",
        "--enable-per-request-metrics --disable-log-stats",
    ),
    "quantization-method": Case(
        NODE, "@qwen-awq -q gptq", "@qwen-awq -q awq_marlin", "error", "--quantization"
    ),
    "v1-on-cpu": Case(
        vllm_pod("16Gi", version="0.9.0.1"),
        "VLLM_USE_V1=1 @smol",
        "VLLM_USE_V1=0 @smol",
        "error",
        "VLLM_USE_V1",
    ),
    "v1-on-old-gpu": Case(
        gpu_node(gpu("15Gi", "7.5"), version="0.8.2"),
        "VLLM_USE_V1=1 @smol",
        "VLLM_USE_V1=0 @smol",
        "error",
        "VLLM_USE_V1",
    ),
    "lmcache-hybrid": Case(
        NODE, f"@hybrid-9b {LMCACHE}", f"@smol {LMCACHE}", "error", "--kv-transfer-config"
    ),
    "expandable-connector": Case(
        NODE,
        f"{EXPANDABLE} @smol {NIXL}",
        f"{EXPANDABLE} @smol {NIXL} --enable-sleep-mode",
        "error",
        f"{ALLOCATOR} --kv-transfer-config",
    ),
    "expandable-all-reduce": Case(
        PAIR,
        f"{EXPANDABLE} @llama-8b -tp 2",
        f"{EXPANDABLE} @llama-8b -tp 2 --enforce-eager",
        "warning",
        ALLOCATOR,
    ),
    "dbo-backend": Case(
        PAIR,
        "VLLM_ALL2ALL_BACKEND=deepep_low_latency @deepseek -dp 2 --enable-dbo",
        "@deepseek -dp 2 --enable-dbo --all2all-backend deepep_low_latency",
        "error",
        "--enable-dbo VLLM_ALL2ALL_BACKEND",
    ),
    "batch-below-sequences": Case(
        NODE,
        f"@smol {BATCH} 15 --max-num-seqs 16",
        f"@smol {BATCH} 16 --max-num-seqs 16",
        "error",
        f"{BATCH} --max-num-seqs",
    ),
    "batch-below-context": Case(
        NODE,
        f"@smol --no-enable-chunked-prefill --max-model-len 4096 {BATCH} 4095",
        f"@smol --no-enable-chunked-prefill --max-model-len 4096 {BATCH} 4096",
        "error",
        BATCH,
    ),
    "flash-attn-off": Case(
        LLAMA,
        "LLAMA_ARG_CACHE_TYPE_V=q8_0 -m @qwen.gguf -fa off",
        "-m @qwen.gguf -ctk q8_0 -fa off",
        "error",
        "LLAMA_ARG_CACHE_TYPE_V",
    ),
    "flash-attn-unset": Case(
        llama_build(6191),
        "-m @qwen.gguf -ctv q8_0",
        "-m @qwen.gguf -ctv f16",
        "change",
        "--flash-attn --cache-type-v",
    ),
    "projector-width": Case(
        LLAMA,
        "-m @qwen.gguf --mmproj @projector.gguf",
        "-m @gemma.gguf --mmproj @projector.gguf",
        "warning",
        "--mmproj",
    ),
    "mtp-layers": Case(
        LLAMA,
        "-m @qwen.gguf --spec-type draft-mtp",
        "-m @mtp.gguf --spec-type draft-mtp",
        "warning",
        "--spec-type",
    ),
    "mtp-embeddings": Case(
        llama_build(9592),
        "LLAMA_ARG_EMBEDDINGS=1 -m @mtp.gguf --spec-type draft-mtp --pooling last",
        "-m @mtp.gguf --spec-type draft-mtp --pooling last",
        "warning",
        "--spec-type LLAMA_ARG_EMBEDDINGS",
    ),
    "ssl-cert-missing": Case(
        LLAMA,
        f"-m @qwen.gguf {KEY} /k",
        f"-m @qwen.gguf {KEY} /k {CERT} /c",
        "warning",
        f"{KEY} {CERT}",
    ),
    "ssl-key-missing": Case(
        LLAMA,
        f"-m @qwen.gguf {CERT} /c",
        f"-m @qwen.gguf {KEY} /k {CERT} /c",
        "warning",
        f"{CERT} {KEY}",
    ),
}
each_conflict = pytest.mark.parametrize(
    ("name", "case"), [(f"args.conflict.{name}", case) for name, case in CASES.items()], ids=CASES
)


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    with_mtp = tmp_path_factory.mktemp("models") / "mtp.gguf"
    make_gguf("qwen3-0.6b", with_mtp, overrides={"qwen3.nextn_predict_layers": 1})
    files = {
        "qwen.gguf": sparse_gguf("qwen3-0.6b"),
        "gemma.gguf": sparse_gguf("gemma2"),
        "projector.gguf": sparse_projector("siglip-896"),
        "mtp.gguf": with_mtp,
    }

    def planned(machine, line, skip=None):
        words, env = line.split(), {"PREFLIGHT_SKIP": skip}
        while words[0][0].isupper():
            variable, _, value = words.pop(0).partition("=")
            env[variable] = value
        args = [files.get(word[1:]) or model(word[1:]) if "@" in word else word for word in words]
        return plan(machine, *args, **env)

    return planned


def conflicts_in(planned):
    return [finding.conflict for finding in planned.findings if finding.code == "args.conflict"]


def beside_another(case):
    """Return the faulty start with a second conflict added, and that conflict's name."""
    if "llama_server" in case.machine:
        if "--ssl" in case.faulty:
            return f"{case.faulty} -fa off -ctv q8_0", "args.conflict.flash-attn-off"
        return f"{case.faulty} {KEY} /k", "args.conflict.ssl-cert-missing"
    if TOOLS in case.faulty:
        return f"{case.faulty} --lora-modules a=org/a", "args.conflict.lora-modules"
    return f"{case.faulty} {TOOLS}", "args.conflict.tool-parser"


def test_the_names_are_the_same_in_the_codes_the_manual_and_these_cases():
    assert list(registry()["args.conflict"].conflicts) == list(CASES)
    assert list(codes.CONFLICTS) == [f"args.conflict.{name}" for name in CASES]


@pytest.mark.parametrize("engine", [vllm_conflicts, llama_conflicts])
def test_every_row_has_a_case_and_a_source(engine):
    tables = [value for value in vars(engine).values() if isinstance(value, tuple)]
    rows = [row for table in tables for row in table if isinstance(row, Conflict)]
    assert len({row.name for row in rows}) == len(rows) > 0
    assert [row.name for row in rows if row.name not in CASES or not row.source] == []


@each_conflict
def test_a_conflict_is_found_and_its_near_miss_is_not(name, case, start):
    (finding,) = (each for each in start(case.machine, case.faulty).findings if each.conflict)
    assert (finding.code, finding.conflict, finding.level) == ("args.conflict", name, case.level)
    assert finding.about == tuple(case.about.split())
    assert conflicts_in(start(case.machine, case.near_miss)) == []


@each_conflict
def test_a_name_skips_one_conflict_and_the_code_skips_all(name, case, start):
    line, other = beside_another(case)
    assert set(conflicts_in(start(case.machine, line))) == {name, other}
    skipped = start(case.machine, line, skip=name)
    assert conflicts_in(skipped) == [other]
    assert f"{name} is left alone" in skipped.said("skipped")
    assert "skip.unknown" not in skipped.codes()
    all_skipped = start(case.machine, line, skip="args.conflict")
    assert (conflicts_in(all_skipped), all_skipped.refused) == ([], False)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.level != "change"])
def test_a_warning_or_a_refusal_tells_its_name_in_text_and_json(name, start):
    planned = start(CASES[name].machine, CASES[name].faulty)
    way_out = f"add `args.conflict.{name}` to PREFLIGHT_SKIP"
    findings = report.plan_as_json(planned.plan)["findings"]
    (as_json,) = (each for each in findings if each["code"] == "args.conflict")
    assert planned.said("args.conflict").endswith(way_out)
    assert as_json["fix"].endswith(way_out)
    assert "PREFLIGHT_SKIP" not in str(as_json["actions"])


def test_no_name_also_skips_another():
    assert [name for name in codes.CONFLICTS if codes.codes_named(name) != [name]] == []


def test_a_skipped_repair_is_not_made(start):
    case = CASES["flash-attn-unset"]
    assert "--flash-attn" in start(case.machine, case.faulty).argv
    skipped = start(case.machine, case.faulty, skip="args.conflict.flash-attn-unset")
    assert "--flash-attn" not in skipped.argv


@pytest.mark.parametrize(
    ("version", "levels"), [("0.6.2", []), ("0.27.1", ["error"]), ("0.99.0", ["warning"])]
)
def test_the_release_decides_how_sure_a_row_is(version, levels, start):
    planned = start(gpu_node(H100, version=version), f"@smol {TOOLS}")
    assert [finding.level for finding in planned.findings if finding.conflict] == levels


@pytest.mark.parametrize(("build", "count"), [(10587, 1), (10588, 0), (None, 0)])
def test_only_a_build_that_is_known_to_be_old_cannot_draft_and_embed(build, count, start):
    assert len(conflicts_in(start(llama_build(build), CASES["mtp-embeddings"].faulty))) == count


def test_braces_in_a_value_stay_as_they_are(start):
    planned = start(NODE, EXPANDABLE + ' @smol --kv-transfer-config {"kv_connector":"{model}"}')
    assert "vLLM rejects {model} together with" in planned.refusal("args.conflict")


def test_a_misspelt_name_gets_a_suggestion_and_skips_nothing(start):
    planned = start(NODE, f"@smol {TOOLS}", skip="args.conflict.tool-praser")
    assert "did you mean `args.conflict.tool-parser`" in planned.said("skip.unknown")
    assert planned.refused


def test_check_skips_one_conflict():
    manifest = pod(args=["org/m", TOOLS, "--enable-log-outputs"])
    assert check_one(manifest).codes("error") == ["args.conflict"] * 2
    one_left = check_one(manifest, "--skip", "args.conflict.tool-parser")
    assert one_left.codes("error") == ["args.conflict"]
    assert "args.conflict.log-outputs" in one_left.finding("args.conflict")["fix"]
    assert check_one(manifest, "--skip", "args.conflict").status == 0


def test_explain_lists_the_names_and_takes_each():
    listed = explain("args.conflict")
    assert [name for name in codes.CONFLICTS if f"\n{name}: " not in listed] == []
    assert "needs `--enable-lora`" in explain("args.conflict.lora-modules")
    with pytest.raises(UsageError, match=r"did you mean `args\.conflict\.lora-modules`"):
        explain("args.conflict.lora-moduls")
