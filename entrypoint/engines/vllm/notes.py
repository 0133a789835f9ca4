"""What is worth saying about any vLLM start, on any device."""

from collections.abc import Iterator

from entrypoint.engines.vllm import derived
from entrypoint.engines.vllm.grammar import VllmDraft, model_option
from entrypoint.engines.vllm.topology import topology_of
from entrypoint.engines.vllm.versions import NEWEST, OLDEST, release_of
from entrypoint.plan import Finding, info, warning
from entrypoint.rules import container
from entrypoint.rules.context import check_chat_template
from entrypoint.units import human, parse_version


def describe_engine(draft: VllmDraft) -> Iterator[Finding]:
    release = release_of(draft)
    version, device = parse_version(release.install.version or ""), release.install.device
    message = f"{release}, {device or 'unknown'} build"
    if version != release.version:
        newer = (
            "newer than any that we know" if version and version > NEWEST else "of unknown version"
        )
        message += f"; {newer}, and treated as {'.'.join(map(str, NEWEST))}"
    elif version < OLDEST:
        message += "; older than any that we support"
    if device not in ("cpu", "cuda"):
        message += "; such builds are not sized, so only the general rules apply"
    yield info("engine", message)


def describe_model(draft: VllmDraft) -> Iterator[Finding]:
    if model := draft.model:
        shape = f"{len(model.layers)} layers, {derived.default_length(draft, model):,} tokens"
        stored = model.quantization or model.dtype
        yield info(
            "model",
            f"{model.name}: {model.architecture}, {shape}, {human(model.weights)} of {stored}",
        )


def check_model(draft: VllmDraft) -> Iterator[Finding]:
    model, release = draft.model, release_of(draft)
    if model is None:
        return
    if model.bare_tensor_names and model.causal and not release.has("bare-tensor-names"):
        message = (
            f"the checkpoint's tensor names lack the `model.` prefix, and {release} may fail to"
            " load it"
        )
        yield warning("model.tensor-names", message, "upgrade to vLLM 0.6.5 or later")
    if not derived.is_pooling(draft, model) and model.exact:
        yield from check_chat_template(
            draft, "--chat-template", "--skip-tokenizer-init", "--tokenizer", "--headless"
        )


def describe_cluster(draft: VllmDraft) -> Iterator[Finding]:
    topology = topology_of(draft)
    if topology.ray:
        yield info(
            "parallel.nodes", "Ray places the workers, so nothing is sized from this pod's facts"
        )
        if (
            topology.shards > 1
            and "VLLM_HOST_IP" not in draft.env
            and draft.machine.in_container
            and "RAY_ADDRESS" in draft.env
        ):
            message = "vLLM waits for ever if Ray knows this pod by another address than it does"
            yield warning(
                "parallel.ray-address", message, "set VLLM_HOST_IP to the pod's status.podIP"
            )
    elif topology.must_agree:
        share = f"this pod runs {topology.workers} of {topology.shards * topology.dp} workers"
        yield info(
            "parallel.nodes",
            f"{share}; dtype, backend and context must agree with other pods, so none is chosen"
            " here",
        )


def follow_kserve(draft: VllmDraft) -> Iterator[Finding]:
    if not draft.args.has("--headless"):
        option = model_option(draft)
        # Early versions take one name only.
        alias = option.value if option and release_of(draft).has("serve-command") else None
        yield from container.follow_kserve(draft, "--served-model-name", alias)
