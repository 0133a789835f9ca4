"""Find and read the model that this start will load. These steps touch files."""

from collections.abc import Iterator

from entrypoint.engines import locating
from entrypoint.engines.vllm.grammar import VllmDraft, model_option
from entrypoint.engines.vllm.loader.checkpoint import read_checkpoint
from entrypoint.engines.vllm.loader.options import loading_of
from entrypoint.engines.vllm.versions import release_of
from entrypoint.model.facts import Checkpoint, Unsized
from entrypoint.model.files import Folder
from entrypoint.model.reading import read_from_hub, read_local
from entrypoint.model.search import Elsewhere, HubId, Local
from entrypoint.plan import Change, DropFlag, Finding, Refusal, Reword, SetFlag, change, error, info
from entrypoint.request.arguments import POSITIONAL
from entrypoint.rules.draft import Learned
from entrypoint.units import parse_boolean


def settle_model(draft: VllmDraft) -> Iterator[Finding]:
    """One model is named. KServe puts a runtime's arguments before the user's, so the last wins."""
    typed = draft.args.typed
    positionals = [option for option in typed if option.name == POSITIONAL]
    named = [option for option in typed if option.name == "--model" or option in positionals]
    if len(positionals) > 1 or (positionals and len(named) > 1 and positionals[0] is not typed[0]):
        stray = positionals[-1]
        if len({option.value for option in named}) > 1:
            follows_unknown = any(
                option.flag is None and option.name != POSITIONAL for option in typed
            )
            fix = "remove it, or put it after the flag that it belongs to"
            yield error(
                "args.stray", f"`{stray}` belongs to no flag", fix, certain=not follows_unknown
            )
            return
    if len(named) > 1:
        winner = (
            named[-1] if release_of(draft).has("last-model-wins") else (positionals or named)[-1]
        )
        message = f"the model is named {len(named)} times; {winner.value} is used"
        yield change("args.model", message, *_name_model(winner.value or ""))
    elif model_option(draft) is None:
        yield from _default_model(draft)


def _name_model(reference: str) -> list[Change]:
    return [DropFlag("--model"), DropFlag(POSITIONAL), Reword((), (reference,))]


def _default_model(draft: VllmDraft) -> Iterator[Finding]:
    unknown = [option for option in draft.args.typed if option.flag is None and option.value]
    if draft.request.mount and draft.args.has("--config"):
        return
    reference = locating.default_model(draft.request)
    if reference is None and any("/" in (option.value or "") for option in unknown):
        return  # an unknown switch may stand before the model
    if reference is None:
        raise locating.no_model("--model")
    if draft.request.model_file.model:
        yield change(
            "config.applied",
            f"model {reference} from {draft.request.model_file.path}",
            *_name_model(reference),
        )
    else:
        yield change(
            "model.found", f"no model was given, so it is {reference}", *_name_model(reference)
        )


def read_model(draft: VllmDraft) -> Iterator[Finding | Learned[Checkpoint]]:
    option, request = model_option(draft), draft.request
    if option is None or not option.value or "$" in option.value:
        return
    reference = option.value
    if reasons := list(locating.unavailable(request, reference)):
        yield from reasons
        return
    if draft.args.has("--hf-config-path") or parse_boolean(
        draft.env.get("VLLM_USE_MODELSCOPE", "")
    ):
        yield info("model.remote", f"vLLM assembles {reference} itself, so it is not sized")
        return
    sought = request.mount.model or "" if request.mount else reference
    found = locating.locate(request, sought, "checkpoint")
    if isinstance(found, Elsewhere):
        yield info("model.remote", f"vLLM fetches {reference} itself, so it is not sized")
        return
    if not request.mount:
        yield from _respell(draft, reference, found)
    if found.format == "gguf" and (isinstance(found, Local) or found.selector):
        yield _gguf(draft, reference)
        return
    loading = loading_of(draft)
    if isinstance(found, Local):
        model, findings = read_local(lambda: read_checkpoint(Folder(found.path), loading))
    else:
        hub_id = HubId(found.repo, draft.args.text("--revision") or found.revision)
        token = draft.args.text("--hf-token")
        hub = locating.hub_of(draft, draft.args.text("--download-dir"), token)
        model, _ = read_from_hub(hub_id, hub, lambda files: _whole(read_checkpoint(files, loading)))
        findings = []
    yield from findings
    yield Learned(model)


def _whole(
    read: tuple[Checkpoint | None, list[Finding]],
) -> tuple[Checkpoint | None, list[Finding]]:
    for finding in (finding for finding in read[1] if finding.level == "error"):
        raise Unsized(finding.message)
    return read


def _respell(draft: VllmDraft, reference: str, found: Local | HubId) -> Iterator[Finding]:
    if isinstance(found, HubId):
        meant = found.repo + (f":{found.selector}" if found.selector else "")
        revision = found.revision and not draft.args.has("--revision")
        extra = [SetFlag("--revision", found.revision or "")] if revision else []
    else:
        meant, extra = found.path, []
        if not draft.args.has("--served-model-name"):  # clients know it by what was typed
            extra = [SetFlag("--served-model-name", reference)]
    if meant.rstrip("/") != reference.rstrip("/"):
        yield change(
            "model.found", f"{meant} is what {reference} means", *_name_model(meant), *extra
        )


def _gguf(draft: VllmDraft, reference: str) -> Finding:
    release = release_of(draft)
    if release.has("gguf") or any("gguf" in name for name in release.install.plugins or ()):
        return info("model.remote", f"{reference} is GGUF, which is not sized for vLLM")
    fix = "serve it with the llama-server image, or install vllm-gguf-plugin"
    raise Refusal("model.format", f"{reference} is GGUF, which {release} does not read", fix)
