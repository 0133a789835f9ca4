"""A projector or a way of drafting that does not go with this model."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.certainty import unknown
from entrypoint.core.edits import DropFlag, Fix, SetFlag
from entrypoint.core.finding import Finding, error
from entrypoint.engines.llama.arguments.grammar import DOWNLOADS, LlamaDraft
from entrypoint.engines.llama.install.facts import install_on

MTP = "draft-mtp"
MTP_EMBEDS_UNTIL = 10587  # of a day on which llama.cpp's pull request 27400 was still open


def check_projector(draft: LlamaDraft) -> Iterator[Finding]:
    model = draft.model
    if model is None or model.projector_width in (None, model.hidden):
        return
    message = (
        f"the projector is for a model {model.projector_width} wide, and this one is {model.hidden}"
    )
    fix = "pass the --mmproj that was published with this very model and size"
    fails = unknown("llama-server takes the width from tensors that differ by projector")
    yield error(codes.ARGS_CONFLICT, message, fix, rests_on=fails)


def check_mtp(draft: LlamaDraft) -> Iterator[Finding]:
    args, model = draft.args, draft.model
    option = args.find("--spec-type")
    kinds = (args.text("--spec-type") or "").split(",")
    # A download may bring the layers in a file of their own.
    if (
        model is None
        or option is None
        or MTP not in kinds
        or args.has(*DOWNLOADS, "--hf-repo-draft")
    ):
        return
    drafter = model.draft if args.has("--model-draft") else model
    if drafter is None or drafter.has_mtp:
        return
    others = ",".join(kind for kind in kinds if kind != MTP)
    without = Fix("leave out ", DropFlag(option.name))
    if others:
        without = Fix("pass ", SetFlag(option.name, others))
    fails = unknown("builds differ in where they look for them")
    message = f"--spec-type {MTP} needs MTP layers, and {drafter.name} has none"
    fix = Fix(without, ", or use a GGUF that was converted with them")
    yield error(codes.ARGS_CONFLICT, message, fix, rests_on=fails)


def check_mtp_mode(draft: LlamaDraft) -> Iterator[Finding]:
    """These builds ask the drafting layers for embeddings too, and they have none."""
    args, build = draft.args, install_on(draft.machine).version
    drafts = MTP in (args.text("--spec-type") or "").split(",")
    mode = next(filter(args.switch, ("--embeddings", "--reranking")), None)
    if drafts and mode and build and build <= MTP_EMBEDS_UNTIL:
        message = f"build {build} aborts on --spec-type {MTP} beside {args.find(mode)}"
        fix = "remove one of the two, or use a newer build"
        yield error(codes.ARGS_CONFLICT, message, fix, rests_on=unknown("only reports show it"))
