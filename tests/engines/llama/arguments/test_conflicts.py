"""Test projectors and ways of drafting that do not go with the model."""

from lab.models import sparse_gguf, sparse_projector
from lab.sparse_gguf import make_gguf
from support.planning import SERIOUS, followed, llama_pod, plan


def test_another_models_projector_warns():
    """The failure was reported in engeldlgado/toshllm#2."""

    def codes(shape):
        words = ("-m", sparse_gguf(shape), "--mmproj", sparse_projector("siglip-896"))
        return plan(llama_pod("32Gi"), *words).codes(*SERIOUS)

    assert "args.conflict" in codes("qwen3-0.6b")
    assert "args.conflict" not in codes("gemma2")


def test_drafting_with_mtp_needs_those_layers(tmp_path):
    """The failure was reported in ggml-org/llama.cpp#27839."""
    pod, plain, own = llama_pod("32Gi"), sparse_gguf("qwen3-0.6b"), tmp_path / "mtp.gguf"
    make_gguf("qwen3-0.6b", own, overrides={"qwen3.nextn_predict_layers": 1})
    words = ["llama-server", "-m", plain, "--spec-type", "draft-mtp,ngram-mod"]
    planned = plan(pod, *words)
    assert "needs MTP layers" in planned.said("args.conflict")
    assert plan(pod, *followed(planned, "args.conflict", words)[0]).codes(*SERIOUS) == []
    assert plan(pod, "-m", own, "--spec-type", "draft-mtp").codes(*SERIOUS) == []
    beside = plan(pod, "-m", own, "-md", plain, "--spec-type", "draft-mtp")
    assert beside.codes("warning") == ["args.conflict"]


def test_older_builds_cannot_draft_with_mtp_and_embed(tmp_path):
    """The failure was reported in ggml-org/llama.cpp#24443."""
    make_gguf("qwen3-0.6b", tmp_path / "m.gguf", overrides={"qwen3.nextn_predict_layers": 1})

    def planned(build, **env):
        pod = llama_pod("32Gi", llama_server={"device": "cpu", "version": build})
        flags = ("--spec-type", "draft-mtp", "--pooling", "last")
        return plan(pod, "-m", tmp_path / "m.gguf", *flags, **env)

    assert "LLAMA_ARG_EMBEDDINGS" in planned(9592, LLAMA_ARG_EMBEDDINGS=1).said("args.conflict")
    assert planned(9592).codes(*SERIOUS) == []
    assert planned(11669, LLAMA_ARG_EMBEDDINGS=1).codes(*SERIOUS) == []
