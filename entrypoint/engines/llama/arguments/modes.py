"""Embedding and reranking models get the mode that they need."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Finding, change, warning
from entrypoint.engines.llama.arguments.grammar import LlamaDraft

LONGEST_WHOLE_INPUT = 8192  # the attention mask grows with its square


def choose_mode(draft: LlamaDraft) -> Iterator[Finding]:
    model, args = draft.model, draft.args
    if model is None:
        return
    if args.switch("--reranking") and model.task != "rerank":
        message = "--reranking on a model with no ranking head fails to start, or scores at random"
        yield warning(
            codes.MODE_NOT_A_RERANKER,
            message,
            Fix("serve a reranker, or pass ", SetFlag("--embeddings")),
        )
    if args.has("--embeddings", "--reranking") or draft.request.model_file.usecase == "generate":
        return
    if model.task == "rerank" and args.text("--pooling") in (None, "rank"):
        yield change(
            codes.MODE_RERANK, "--reranking: the model has a ranking head", SetFlag("--reranking")
        )
    elif model.task != "generate":
        message = "--embeddings: this is an embedding model, and would answer 501 without"
        yield change(codes.MODE_EMBED, message, SetFlag("--embeddings"))


def check_pooling(draft: LlamaDraft) -> Iterator[Finding]:
    """No pooling is chosen for the user, because it decides which vectors a request returns."""
    model, args = draft.model, draft.args
    if model is None or model.pooling not in (None, "none") or not args.switch("--embeddings"):
        return
    if not args.has("--pooling") and not args.switch("--reranking"):
        message = (
            "the model names no pooling, so /v1/embeddings will fail, and /embedding returns one"
            " vector a token"
        )
        usual = "last" if model.causal else "mean"
        fix = (
            f"pass the `--pooling` that the model's card names, which is often {usual} for such a"
            " model; `--pooling none` keeps one vector a token"
        )
        yield warning(codes.MODE_POOLING, message, fix)


def needs_whole_input(draft: LlamaDraft) -> bool:
    """Only a decoder that pools its last token can take an input in several micro-batches."""
    model, args = draft.model, draft.args
    if model is None or not (args.switch("--embeddings") or args.switch("--reranking")):
        return False
    pooling = "rank" if args.switch("--reranking") else args.text("--pooling") or model.pooling
    return not (model.causal and pooling == "last")
