"""These settings of llama-server need or exclude each other, or do not go with the model."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.certainty import Known, fact, unknown
from entrypoint.core.edits import DropFlag, Fix, SetFlag
from entrypoint.core.finding import Finding, change
from entrypoint.engines.llama.arguments.grammar import DOWNLOADS, LlamaDraft, name_as_set
from entrypoint.engines.llama.install.facts import install_on
from entrypoint.engines.llama.memory.layout import cache_block, uses_flash
from entrypoint.model.facts import Gguf
from entrypoint.request.arguments import Option
from entrypoint.rules.conflicts import (
    Conflict,
    check_conflicts,
    given,
    has_value,
    model_where,
    named,
    not_,
)

FLASH, V_CACHE = "--flash-attn", "--cache-type-v"
SPEC_TYPE, MTP = "--spec-type", "draft-mtp"
# Builds up to this one abort when they draft with MTP and serve embeddings. It dates from a day
# when llama.cpp's pull request 27400 was still open.
MTP_EMBEDS_UNTIL = 10587


# Flash attention


def _v_cache_lacks_flash(draft: LlamaDraft) -> bool:
    """Say whether the V cache is quantised while flash attention is not in use."""
    elements_in_block, _ = cache_block(draft.args.text(V_CACHE))
    return elements_in_block != 1 and not uses_flash(draft)


def _v_cache(draft: LlamaDraft) -> Option:
    option = draft.args.find(V_CACHE)
    assert option is not None
    return option


FLASH_CONFLICTS = (
    Conflict(
        name="flash-attn-off",
        when=(_v_cache_lacks_flash, lambda draft: draft.args.has(FLASH)),
        says="{v_cache} needs flash attention, which is turned off",
        values={"v_cache": _v_cache},
        about=lambda draft: (name_as_set(_v_cache(draft)),),
        fix=Fix("pass ", SetFlag(FLASH, "on"), ", or ", SetFlag(V_CACHE, "f16")),
        certainty=lambda draft: _v_cache(draft).basis,
        source="Builds 9222 and 11669 stop with `V cache quantization requires flash_attn`.",
    ),
)


def check_flash_attention(draft: LlamaDraft) -> Iterator[Finding]:
    """Turn flash attention on for a quantised V cache, or refuse where the user turned it off."""
    yield from check_conflicts(draft, FLASH_CONFLICTS)
    if _v_cache_lacks_flash(draft) and not draft.args.has(FLASH):
        option = _v_cache(draft)
        message, about = f"{FLASH}: {option} needs it", (FLASH, name_as_set(option))
        yield named(
            "flash-attn-unset", change(codes.ARGS_CONFLICT, message, SetFlag(FLASH), about=about)
        )


# The projector, and drafting with multi-token prediction (MTP)


def _spec_types(draft: LlamaDraft) -> list[str]:
    return (draft.args.text(SPEC_TYPE) or "").split(",")


def _drafts_with_mtp(draft: LlamaDraft) -> bool:
    return MTP in _spec_types(draft)


def _drafter(draft: LlamaDraft) -> Gguf | None:
    """Return the model that drafts tokens, or None where it was not read."""
    if draft.model is not None and draft.args.has("--model-draft"):
        return draft.model.draft
    return draft.model


def _drafter_lacks_mtp(draft: LlamaDraft) -> bool:
    drafter = _drafter(draft)
    return drafter is not None and not drafter.has_mtp


def _without_mtp(draft: LlamaDraft) -> Fix:
    """Return the fix that turns MTP drafting off, and keeps any other kind of speculation."""
    others = ",".join(kind for kind in _spec_types(draft) if kind != MTP)
    without = Fix("leave out ", DropFlag(SPEC_TYPE))
    if others:
        without = Fix("pass ", SetFlag(SPEC_TYPE, others))
    return Fix(without, ", or use a GGUF that was converted with its MTP layers")


def _embedding_modes(draft: LlamaDraft) -> list[Option]:
    switches = filter(draft.args.switch, ("--embeddings", "--reranking"))
    return [option for option in map(draft.args.find, switches) if option]


def _mtp_is_asked_to_embed(draft: LlamaDraft) -> Known:
    """Say whether this build asks the MTP layers for embeddings too, which they do not have."""
    build = install_on(draft.machine).version
    if not build:
        return fact("newer builds do not ask the MTP layers for embeddings", False).presumed(
            "the build is not known"
        )
    return fact(f"llama-server is build {build}", build <= MTP_EMBEDS_UNTIL)


MODEL_CONFLICTS = (
    Conflict(
        name="projector-width",
        when=(model_where(lambda model: model.projector_width not in (None, model.hidden)),),
        says=(
            "the projector is for a model with a hidden size of {model.projector_width}, and this"
            " model's is {model.hidden}"
        ),
        about=("--mmproj",),
        fix=Fix("pass the --mmproj that was published with this exact model and size"),
        certainty=unknown("llama-server reads the size from different tensors for each projector"),
        source="https://github.com/engeldlgado/toshllm/issues/2",
    ),
    Conflict(
        name="mtp-layers",
        when=(
            _drafts_with_mtp,
            # A download may bring the layers in a file of their own.
            not_(given(*DOWNLOADS, "--hf-repo-draft")),
            _drafter_lacks_mtp,
        ),
        says="--spec-type draft-mtp needs MTP layers, and {drafter.name} has none",
        values={"drafter": _drafter},
        about=(SPEC_TYPE,),
        fix=_without_mtp,
        certainty=unknown("builds differ in where they look for MTP layers"),
        source="https://github.com/ggml-org/llama.cpp/issues/27839",
    ),
    Conflict(
        name="mtp-embeddings",
        when=(_drafts_with_mtp, lambda draft: bool(_embedding_modes(draft))),
        says="build {build} aborts on --spec-type draft-mtp together with {modes[0]}",
        values={
            "build": lambda draft: install_on(draft.machine).version,
            "modes": _embedding_modes,
        },
        about=lambda draft: (SPEC_TYPE, name_as_set(_embedding_modes(draft)[0])),
        fix=Fix("remove one of the two, or use a newer build"),
        versions=_mtp_is_asked_to_embed,
        certainty=unknown("the failure is known only from users' reports"),
        source="https://github.com/ggml-org/llama.cpp/issues/24443",
    ),
)


def check_model(draft: LlamaDraft) -> Iterator[Finding]:
    return check_conflicts(draft, MODEL_CONFLICTS)


# TLS


def _tls_needs(name: str, flag: str, needed: str) -> Conflict:
    """Return the conflict for one TLS flag that is given without the other."""
    return Conflict(
        name=name,
        when=(has_value(flag), not_(has_value(needed))),
        says=f"{flag} needs {needed}; without it, llama-server serves plain HTTP",
        about=(flag, needed),
        fix=Fix(f"pass `{needed} FILE`"),
        certainty=None,
        source="The source of llama-server turns TLS on only where both files are named.",
    )


TLS_CONFLICTS = (
    _tls_needs("ssl-cert-missing", "--ssl-key-file", "--ssl-cert-file"),
    _tls_needs("ssl-key-missing", "--ssl-cert-file", "--ssl-key-file"),
)


def check_tls(draft: LlamaDraft) -> Iterator[Finding]:
    return check_conflicts(draft, TLS_CONFLICTS)
