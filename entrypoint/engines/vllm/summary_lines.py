"""Write the lines that state which engine and which model this start has."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.finding import Finding, info
from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.util.units import counted, human


def describe_engine(draft: VllmDraft) -> Iterator[Finding]:
    release = release_of(draft)
    install = release.install
    parts = [f"{release}, {install.device or 'unknown'} build"]
    if install.parser:
        parts.append("its flags are known from its own record")
    if not release.checked.yes:
        parts.append(
            f"{release.checked.basis}, so sizes are estimated as for {release.nearest},"
            " and checks that depend on the version only warn"
        )
    if install.device == "rocm" and not draft.machine.gpus:
        parts.append("no AMD GPU could be read, so the start is not sized")
    elif install.device == "rocm":
        parts.append(
            "overhead is estimated as on CUDA, so a start is refused for size"
            " only if its weights do not fit"
        )
    elif install.device not in ("cpu", "cuda"):
        parts.append("such builds are not sized, so only the general rules apply")
    yield info(codes.ENGINE, "; ".join(parts))


def describe_delegation(draft: VllmDraft) -> Iterator[Finding]:
    message = "--omni hands the start to vllm-omni, so its arguments and its model are not checked"
    yield info(codes.ENGINE, f"{release_of(draft)}: {message}", about="--omni")


def describe_model(draft: VllmDraft) -> Iterator[Finding]:
    if model := draft.model:
        length = defaults.default_length(draft, model)
        stored = model.quantization or model.dtype
        shape = f"{counted(len(model.layers), 'layer')}, {counted(length, 'token')}"
        message = f"{model.name}: {model.architecture}, {shape}, {human(model.weights)} of {stored}"
        yield info(
            codes.MODEL, message, layers=len(model.layers), context=length, weights=model.weights
        )
        if model.doubt:
            message = (
                f"{model.doubt}, so the model's sizes are estimated, and are never a reason to"
                " refuse it or to spread it over GPUs"
            )
            yield info(codes.MODEL_ESTIMATED, message)
