"""The lines that state which engine and which model this start has."""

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
        estimates = f"sizes are estimated as for {release.nearest}"
        parts.append(
            f"{release.checked.basis}, so {estimates}, and what depends on its version only warns"
        )
    if install.device == "rocm" and not draft.machine.gpus:
        parts.append("no AMD GPU could be read, so the start is not sized")
    elif install.device == "rocm":
        parts.append(
            "its overhead is estimated as on CUDA, so only the weights can refuse for size"
        )
    elif install.device not in ("cpu", "cuda"):
        parts.append("such builds are not sized, so only the general rules apply")
    yield info(codes.ENGINE, "; ".join(parts))


def describe_delegation(draft: VllmDraft) -> Iterator[Finding]:
    message = "--omni hands the start to vllm-omni, so its arguments and its model are not judged"
    yield info(codes.ENGINE, f"{release_of(draft)}: {message}")


def describe_model(draft: VllmDraft) -> Iterator[Finding]:
    if model := draft.model:
        length, stored = defaults.default_length(draft, model), model.quantization or model.dtype
        shape = f"{counted(len(model.layers), 'layer')}, {counted(length, 'token')}"
        message = f"{model.name}: {model.architecture}, {shape}, {human(model.weights)} of {stored}"
        yield info(
            codes.MODEL, message, layers=len(model.layers), context=length, weights=model.weights
        )
        if model.doubt:
            message = (
                f"{model.doubt}, so its sizes are estimated, and it is neither refused nor spread"
                " over GPUs for size"
            )
            yield info(codes.MODEL_ESTIMATED, message)
