"""Check the model that was read against its config, the release and the start's flags."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetEnv, SetFlag
from entrypoint.core.finding import Finding, error, warning
from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, model_option, release_of
from entrypoint.engines.vllm.certainty import loads_as_stock, runs_as_read
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.rules.context import check_chat_template
from entrypoint.util.units import counted, parse_boolean

ALLOW_LONG = "VLLM_ALLOW_LONG_MAX_MODEL_LEN"
CHANGE_LOADING = (
    "--hf-overrides",
    "--model-loader-extra-config",
    "--model-class-overrides",
    "--model-impl",
    "--worker-cls",
    "--weight-transfer-config",
)


def check_model(draft: VllmDraft) -> Iterator[Finding]:
    """Warn of tensor names that this release may not load, and of a missing chat template."""
    model, release = draft.model, release_of(draft)
    if model is None:
        return
    if model.bare_tensor_names and model.causal and release.has(traits.BARE_TENSOR_NAMES).no:
        message = f"the tensor names lack the `model.` prefix, and {release} may fail to load them"
        yield warning(codes.MODEL_TENSOR_NAMES, message, "upgrade to vLLM 0.6.5 or later")
    if not defaults.is_pooling(draft, model) and model.verified:
        yield from check_chat_template(
            draft, "--chat-template", "--skip-tokenizer-init", "--tokenizer", "--headless"
        )


def check_tensors(draft: VllmDraft) -> Iterator[Finding]:
    """Refuse a checkpoint whose tensors contradict its config."""
    model, option = draft.model, model_option(draft)
    if model is None or option is None:
        return
    for found in model.contradictions:
        if found.stops_only_text and defaults.is_pooling(draft, model):
            continue
        topology, changer = topology_of(draft), draft.args.in_use(*CHANGE_LOADING)
        fails = (
            (runs_as_read(draft) & loads_as_stock(draft))
            .unless(found.doubt, found.doubt or "")
            .unless(changer, f"{changer} may change what vLLM loads")
            .unless(topology.several_nodes or topology.ray, "other nodes may have other files")
            .unless(model.name != (option.value or "").rstrip("/"), "vLLM may load another copy")
        )
        message = f"in {model.name}, {found.message}"
        yield error(codes.MODEL_TENSORS, message, found.fix, rests_on=fails)


def check_length(draft: VllmDraft) -> Iterator[Finding]:
    """Refuse a --max-model-len that is longer than the model allows."""
    model = draft.model
    if model is None:
        return
    given, lengths = defaults.given_length(draft), model.lengths
    allowed = defaults.longest_allowed(draft, model)
    if not given or given <= max(allowed, lengths.model_max_length or 0):
        return
    # With no length in the model's config, vLLM takes the user's.
    if lengths.positions is None or parse_boolean(draft.env.get(ALLOW_LONG, "")):
        return
    fails = (
        runs_as_read(draft)
        .unless(not lengths.certain, "the model's config may state its length in another way")
        .unless(
            lengths.rope_factor != 1 and given <= lengths.positions * lengths.rope_factor,
            "vLLM's releases differ in how they apply RoPE scaling",
        )
        .unless(
            given <= lengths.positions and not release_of(draft).has(traits.SENTENCE_LIMIT).yes,
            "vLLM's releases differ in whether they apply the sentence-transformers limit",
        )
    )
    message = (
        f"{draft.args.find('--max-model-len')} is beyond the model's {counted(allowed, 'token')}"
    )
    fix = Fix(
        "pass ",
        SetFlag("--max-model-len", allowed),
        ", or risk nonsense output with ",
        SetEnv(ALLOW_LONG, "1"),
    )
    yield error(
        codes.CONTEXT_BEYOND_MODEL,
        message,
        fix,
        rests_on=fails,
        about="--max-model-len",
        asked=given,
        allowed=allowed,
    )
