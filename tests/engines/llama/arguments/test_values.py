"""Test the arguments and values that llama-server would reject, each with a near miss."""

import pytest

from lab.models import sparse_gguf
from support.llama import VALUE_FAULTS
from support.llama_plans import plan_with_flags
from support.planning import SERIOUS, followed, llama_pod, plan


@pytest.mark.parametrize(("code", "faulty", "near_miss"), VALUE_FAULTS)
def test_a_bad_value_is_refused_and_its_near_miss_launches(code, faulty, near_miss):
    assert plan_with_flags(faulty).refusal(code)
    assert not plan_with_flags(near_miss).refused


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
    words, _ = followed(plan_with_flags(flags), code, ["llama-server", *flags.split()])
    assert plan_with_flags(" ".join(words)).codes(*SERIOUS) == []


def test_no_fix_removes_an_api_key():
    (refusal,) = (f for f in plan_with_flags("--api-key --port 80").findings if f.level == "error")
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
    assert plan_with_flags(flags).value(flags.split()[0]) == value


def test_a_newer_build_may_take_a_value_that_is_new_to_us():
    newer = llama_pod("32Gi", llama_server={"device": "cpu", "version": 20000})
    assert plan_with_flags("--numa mirror", newer).codes("warning") == ["args.invalid"]


def test_an_unknown_flag_passes_with_a_suggestion():
    result = plan_with_flags("--ctx-sise 512")
    assert "did you mean `--ctx-size`" in result.said("args.unknown")
    assert (result.value("--ctx-sise"), result.refused) == ("512", False)


@pytest.mark.parametrize("typed", ["--draft-n-max", "--draft-n-mim", "--spec-ngram-size"])
def test_a_flag_that_is_gone_is_never_suggested(typed):
    removed = ("--draft", "--draft-n", "--draft-max", "--draft-min", "--draft-n-min")
    removed += ("--spec-ngram-size-n", "--spec-ngram-size-m")
    advice = plan_with_flags(f"{typed} 4").said("args.unknown")
    assert "did you mean" in advice
    assert [flag for flag in removed if f"`{flag}`" in advice] == []


def test_a_flag_with_no_value_is_told_in_a_whole_sentence():
    assert "the variable may be empty" in plan_with_flags("--alias").refusal("args.invalid")


@pytest.mark.parametrize(("fails", "starts"), [("-b 0", "-b 64"), ("-c 1", "-c 0")])
def test_a_size_that_holds_no_batch_warns(fails, starts):
    """The failures were reported in ggml-org/llama.cpp#28525 and #24098."""
    words = (llama_pod("32Gi"), "-m", sparse_gguf("qwen3-0.6b"))
    assert plan(*words, *fails.split()).codes("warning") == ["args.invalid"]
    assert plan(*words, *starts.split()).codes(*SERIOUS) == []
