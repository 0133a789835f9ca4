"""Turn on the mode that an embedding or reranking model needs, and check its pooling."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Finding, change, warning
from entrypoint.engines.llama.arguments.grammar import LlamaDraft, as_set

# The micro-batch is widened to this many tokens at most, because the attention mask grows with the
# square of its size.
LONGEST_WHOLE_INPUT = 8192


def choose_mode(draft: LlamaDraft) -> Iterator[Finding]:
    model, args = draft.model, draft.args
    if model is None:
        return
    if args.switch("--reranking") and model.task != "rerank":
        message = (
            "the model has no ranking head, so with --reranking it fails to start or scores at"
            " random"
        )
        yield warning(
            codes.MODE_NOT_A_RERANKER,
            message,
            Fix("serve a reranker, or pass ", SetFlag("--embeddings")),
            about=as_set(draft, "--reranking"),
        )
    if args.has("--embeddings", "--reranking") or draft.request.model_file.usecase == "generate":
        return
    if model.task == "rerank" and args.text("--pooling") in (None, "rank"):
        yield change(
            codes.MODE_RERANK, "--reranking: the model has a ranking head", SetFlag("--reranking")
        )
    elif model.task != "generate":
        message = "--embeddings: without it, this embedding model would answer 501"
        yield change(codes.MODE_EMBED, message, SetFlag("--embeddings"))


def check_pooling(draft: LlamaDraft) -> Iterator[Finding]:
    """Warn if an embedding model has no pooling.

    The launcher never chooses one, because pooling decides which vectors a request returns.
    """
    model, args = draft.model, draft.args
    if model is None or model.pooling not in (None, "none") or not args.switch("--embeddings"):
        return
    if not args.has("--pooling") and not args.switch("--reranking"):
        message = (
            "the model names no pooling, so /v1/embeddings will fail, and /embedding returns one"
            " vector per token"
        )
        usual = "last" if model.causal else "mean"
        fix = (
            f"pass the `--pooling` that the model's card names, which is often {usual} for such a"
            " model; `--pooling none` keeps one vector per token"
        )
        yield warning(codes.MODE_POOLING, message, fix)


def needs_whole_input(draft: LlamaDraft) -> bool:
    """Return whether each input must fit in one micro-batch.

    That holds for embedding and reranking, except with a decoder that pools its last token.
    """
    model, args = draft.model, draft.args
    if model is None or not (args.switch("--embeddings") or args.switch("--reranking")):
        return False
    pooling = "rank" if args.switch("--reranking") else args.text("--pooling") or model.pooling
    return not (model.causal and pooling == "last")
