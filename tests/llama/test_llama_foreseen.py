"""Failed starts of llama-server that are knowable at once. Each has a near miss that launches."""

import pytest

from lab.models import sparse_gguf
from support.llama import FILE_FAULTS, VALUE_FAULTS, named_files
from support.planning import SERIOUS, described_here, followed, gpu, llama_pod, plan, plan_json

POD = llama_pod("32Gi", llama_server={"device": "cpu", "version": 11669, "devices": []})


def planned(flags, machine=POD, **options):
    return plan(machine, "-m", sparse_gguf("qwen3-0.6b"), *flags.split(), **options)


@pytest.mark.parametrize(("code", "faulty", "near_miss"), VALUE_FAULTS)
def test_a_bad_value_is_refused_and_its_near_miss_launches(code, faulty, near_miss):
    assert planned(faulty).refusal(code)
    assert not planned(near_miss).refused


@pytest.mark.parametrize(("faulty", "near_miss"), FILE_FAULTS)
def test_a_bad_path_is_refused_only_on_this_machine(faulty, near_miss, tmp_path):
    faulty, near_miss = (
        flags.replace("DIR", named_files(tmp_path)) for flags in (faulty, near_miss)
    )
    assert planned(faulty, source=described_here).refusal("args.path")
    assert not planned(near_miss, source=described_here).refused
    assert planned(faulty).codes(*SERIOUS) == []


def test_a_variable_that_names_no_file_is_named():
    refused = planned("", source=described_here, LLAMA_ARG_CHAT_TEMPLATE_FILE="/absent")
    assert "LLAMA_ARG_CHAT_TEMPLATE_FILE names /absent" in refused.refusal("args.path")


@pytest.mark.parametrize(
    ("code", "flags"),
    [
        ("args.invalid", "--alias --port 80"),
        ("args.invalid", "--alias --metrics"),
        ("args.invalid", "--alias"),
        ("args.invalid", "--split-mode layers"),
        ("args.stray", "--metrics word"),
        ("args.no-such-name", "--device CUDA0"),
    ],
)
def test_following_the_fix_leaves_no_finding(code, flags):
    words, _ = followed(planned(flags), code, ["llama-server", *flags.split()])
    assert planned(" ".join(words)).codes(*SERIOUS) == []


def test_no_fix_removes_an_api_key():
    (refusal,) = (f for f in planned("--api-key --port 80").findings if f.level == "error")
    assert "remove" not in str(refusal.fix).lower()


@pytest.mark.parametrize(
    ("flags", "value"),
    [
        ("-ctk Q8_0", "q8_0"),
        ("-ctk fp16", "f16"),
        ("--chat-template-kwargs {'a':True}", '{"a": true}'),
    ],
)
def test_a_value_whose_meaning_is_clear_is_respelt(flags, value):
    assert planned(flags).value(flags.split()[0]) == value


def test_a_newer_build_may_take_a_value_that_is_new_to_us():
    newer = llama_pod("32Gi", llama_server={"device": "cpu", "version": 20000})
    assert planned("--numa mirror", newer).codes("warning") == ["args.invalid"]


def test_an_unknown_flag_passes_with_a_suggestion():
    result = planned("--ctx-sise 512")
    assert "did you mean `--ctx-size`" in result.said("args.unknown")
    assert (result.value("--ctx-sise"), result.refused) == ("512", False)


def test_half_of_tls_warns():
    assert "plain HTTP" in planned("--ssl-key-file /k").said("args.conflict")


def test_a_neighbours_share_of_the_gpu_is_named():
    node = llama_pod("32Gi", gpus=[gpu(free="1Gi")], llama_server={"device": "cuda"})
    assert "other processes hold" in planned("-ngl 99 -c 8192", node).said("memory.gpu")


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        ("error while loading shared libraries: libcuda.so.1: cannot open shared object", "--gpus"),
        (
            "error while loading shared libraries: libgomp.so.1: cannot open shared object",
            "install",
        ),
        ("/lib/libc.so.6: version 'GLIBC_2.38' not found (required by x)", "base image"),
        ("symbol lookup error: x: undefined symbol: llama_new", "base image"),
        ("Error loading shared library libllama.so: No such file or directory", "install"),
        ("ERROR: ld.so: object 'x' from LD_PRELOAD cannot be preloaded: ignored.", None),
    ],
)
def test_the_loaders_refusal_is_ours(said, advice, tmp_path):
    (tmp_path / "llama-server").write_text(f'#!/bin/sh\necho "{said}" >&2; exit 127\n')
    (tmp_path / "llama-server").chmod(0o755)
    shown = plan_json("-m", sparse_gguf("qwen3-0.6b"), env={"PATH": str(tmp_path)})
    errors = [finding for finding in shown["findings"] if finding["level"] == "error"]
    assert [(e["code"], advice in e["fix"]) for e in errors] == [("engine.library", True)] * bool(
        advice
    )


@pytest.mark.parametrize("flags", ["--lora /absent.gguf", "--lora-scaled /absent.gguf:0.5"])
def test_an_adapter_that_may_arrive_during_the_load_only_warns(flags):
    started = planned(flags, source=described_here)
    assert (started.refused, started.codes("warning")) == (False, ["args.path"])


@pytest.mark.parametrize("typed", ["--draft-n-max", "--draft-n-mim", "--spec-ngram-size"])
def test_a_flag_that_is_gone_is_never_suggested(typed):
    removed = ("--draft", "--draft-n", "--draft-max", "--draft-min", "--draft-n-min")
    removed += ("--spec-ngram-size-n", "--spec-ngram-size-m")
    advice = planned(f"{typed} 4").said("args.unknown")
    assert "did you mean" in advice
    assert [flag for flag in removed if f"`{flag}`" in advice] == []


def test_a_flag_with_no_value_is_told_in_a_whole_sentence():
    assert "the variable may be empty" in planned("--alias").refusal("args.invalid")
