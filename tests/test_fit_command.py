"""`fit` and `plan --gpu`: sizing for cards of the catalogue."""

import json

import pytest

from entrypoint.cli import main
from entrypoint.engines.vllm.model import main_model
from entrypoint.util.units import GIB
from lab.fit_working import unlisted
from lab.models import sparse_gguf
from support.models import model, write
from support.planning import plan, plan_json, run

TOKEN_BYTES = 2 * 32 * 8 * 128 * 2  # Llama 3.1 8B: K and V, layers, KV heads, width, bfloat16
SOME_CARDS = "L4,3060,GB10,7900XT,nvidia.com/mig-3g.20gb"


@pytest.fixture
def command(capsys):
    def call(*args):
        status = main(["llm-entrypoint", *map(str, args)])
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def fit(command):
    return lambda name, *args: json.loads(command("fit", name, "--json", *args)[1])


def hardware(options):
    return [f"{option['gpu']}:{option['count']}" for option in options]


def test_plan_takes_cards_by_name_with_no_machine_file():
    planned = plan_json("--gpu", "NVIDIA-H100-80GB-HBM3:4", model("qwen-72b"))
    assert planned["argv"][3:] == ["--tensor-parallel-size", "4"]
    assert planned["memory"]["weights"] == pytest.approx(135.43 * GIB / 4, rel=0.01)


def test_beside_a_machine_file_the_cards_replace_only_its_gpus(command, tmp_path):
    (node := tmp_path / "node.yaml").write_text("vllm: {version: 0.9.1, device: cpu}")
    _, _, log = command("plan", "--machine", node, "--gpu=MI300X", model("llama-8b"))
    assert "vLLM 0.9.1, rocm build" in log
    assert "MI300X" in command("fit", model(), "--machine", node, "--gpu", "MI300X:1")[1]


@pytest.mark.parametrize("asked", [(), ("--context", 20000, "--concurrency", 3)], ids=str)
@pytest.mark.parametrize("name", ["llama-8b", "llama-3.1-8b"])
def test_plan_agrees_with_every_option(fit, command, name, asked):
    answer = fit(
        model(name) if name == "llama-8b" else sparse_gguf(name), "--gpu", SOME_CARDS, *asked
    )
    assert len(answer["options"]) >= 5
    for option in answer["options"] + answer["only_with_small_cache"]:
        status, out, _ = command("plan", "--json", "--gpu", *hardware([option]), *option["argv"])
        planned = json.loads(out)
        assert (status, planned["argv"]) == (0, option["argv"])
        assert planned["memory"]["context"] == option["context"]
        warned = [finding for finding in planned["findings"] if finding["level"] == "warning"]
        assert warned == option["warnings"]


def test_concurrency_is_requests_that_each_fill_the_context(fit, command):
    def on(count, *asked):
        return fit(model("llama-8b"), "--gpu", f"L4:{count}", *asked)["options"]

    assert on(1, "--context", 32768, "--concurrency", 1)
    assert not on(1, "--context", 32768, "--concurrency", 2)  # 8 GiB of cache beside 15 of weights
    (option,) = on(1, "--concurrency", 8)
    kv = json.loads(command("plan", "--json", "--gpu", "L4", *option["argv"])[1])["memory"]
    assert 0.75 * kv["kv_cache"] < 8 * option["context"] * TOKEN_BYTES <= kv["kv_cache"]


def test_a_context_may_be_given_in_millions(fit, tmp_path):
    folder = write(tmp_path, max_position_embeddings=2**21)
    (option,) = fit(folder, "--gpu", "H100:1", "--context", "1M")["options"]
    assert option["context"] == 1_048_576


def test_no_option_has_pipeline_stages_that_the_model_lacks(fit, tmp_path):
    """vLLM's BERT takes none, and twelve heads do not divide by eight."""
    heads = {"num_attention_heads": 12, "num_key_value_heads": 12}
    bert = write(tmp_path, architectures=["BertModel"], model_type="bert", **heads)
    options = fit(bert, "--gpu", "T4")["options"]
    assert hardware(options) == ["T4:1", "T4:2", "T4:4"]


def test_llama_server_gets_a_slot_and_a_context_for_each_request(fit):
    asked = ("--gpu", "L4:1", "--context", 8192, "--concurrency", 4)
    (option,) = fit(sparse_gguf("llama-3.1-8b"), *asked)["options"]
    assert option["argv"][3:] == ["--ctx-size", "32768", "--parallel", "4"]


def test_the_whole_catalogue_is_listed_smallest_first_from_one_reading(fit, monkeypatch):
    readings, read_local = [], main_model.read_local
    monkeypatch.setattr(
        main_model, "read_local", lambda read: readings.append(1) or read_local(read)
    )
    listed = hardware(fit(model("qwen-72b"), "--context", 8192)["options"])
    assert listed.index("H100:2") < listed.index("L4:8") < listed.index("MI300X:1")
    assert not {"H100:1", "H100:4", "L4:4"} & set(listed)
    assert readings == [1]


def test_an_fp8_cache_doubles_the_requests_and_opens_smaller_cards(fit):
    answer = fit(model("llama-8b"), "--gpu", "L4,T4", "--context", 65536)
    assert hardware(answer["only_with_small_cache"]) == ["L4:1"]
    by_name = dict(zip(hardware(answer["options"]), answer["options"], strict=True))
    assert by_name["L4:4"]["with_small_cache"]["concurrency"] // 2 == by_name["L4:4"]["concurrency"]
    assert by_name["T4:4"]["with_small_cache"] is None


def test_a_close_fit_and_an_unverified_family_are_marked(fit, command, tmp_path):
    def close(context):
        return fit(model("llama-8b"), "--gpu", "L4:1", "--context", context)["options"][0]

    assert (close(8192)["within_error"], close(40000)["within_error"]) == (False, True)
    assert close(8192)["unverified"] is None
    novel = write(tmp_path, architectures=["NovelForCausalLM"], model_type="novel")
    assert "[1] unverified" in command("fit", novel, "--gpu", "L4:1")[1]


@pytest.mark.parametrize(("name", "key"), [("smol", "vllm"), ("llama-3.2-1b", "llama_server")])
def test_the_cpu_pod_is_the_least_that_plans_without_a_warning(fit, name, key):
    path = model(name) if key == "vllm" else sparse_gguf(name)
    pod = fit(path, "--gpu", "L4:1", "--context", 8192, "--concurrency", 4)["cpu"]

    def faults(limit):
        machine = {"memory": {"limit": limit}, key: {"device": "cpu"}}
        return plan(machine, *pod["argv"], **pod["env"]).codes("warning", "error")

    assert (pod["context"], pod["concurrency"], faults(pod["memory"])) == (8192, 4, [])
    assert faults(pod["memory"] * 2 // 3)


def test_the_engines_own_flags_settle_the_split_and_secrets_are_masked(command):
    flags = ("-tp", 4, "--max-model-len", 9000, "--api-key", "hunter2hunter2")
    status, out, _ = command("fit", model("llama-8b"), "--gpu", "L4", "--", *flags)
    assert (status, out.splitlines()[1].split()[:4]) == (0, ["L4", "4", "TP4", "9,000"])
    assert "hunter2" not in out


@pytest.mark.parametrize(
    ("args", "status", "said"),
    [
        (("--gpu", "L4:2"), 78, "use 8 such GPUs"),
        (("--gpu", "V100"), 78, "no kernels for sm_70"),
        (("--context", "64k"), 78, "`--context 32768`"),
        (("--context", 0), 2, "not a count"),
        (("--gpu", "H1000"), 2, "did you mean H100"),
        (("-tp", 2), 2, "go after --"),
        (("--gpu", "L4:2", "--", "-tp", 4), 2, "leave out one"),
        (("--", "-tp", 16), 2, "name a card"),
    ],
)
def test_no_answer_says_why(command, args, status, said):
    result = command("fit", model("qwen-72b"), *args)
    assert result[0] == status
    assert said in result[2]


def test_a_model_that_cannot_be_read_has_no_options(command, tmp_path):
    assert command("fit", tmp_path / "absent")[0] == 78
    status, out, log = command("fit", "s3://bucket/model", "--json")
    assert (status, json.loads(out)["options"], "needs the model's headers" in log) == (
        78,
        [],
        True,
    )


def test_this_machines_choice_of_gpus_does_not_hide_the_catalogues():
    listed = run("fit", model("qwen-72b"), "--gpu", "H100:4", env={"CUDA_VISIBLE_DEVICES": "1"})
    assert "TP4" in listed.stdout


def test_the_catalogue_is_printed(command):
    assert "g6e" in command("fit", "--list")[1]


@pytest.mark.slow
def test_it_lists_the_hardware_of_published_starts():
    missed, asked = unlisted()
    assert len(missed) <= 0.05 * asked, missed
