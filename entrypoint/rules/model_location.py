"""The part of finding the model that both engines share. It touches files."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from entrypoint.core import codes
from entrypoint.core.certainty import Known
from entrypoint.core.edits import Fix, SetEnv
from entrypoint.core.finding import Finding, Refusal, error, warning
from entrypoint.machine import folders
from entrypoint.model.facts import Unsized
from entrypoint.model.files import entries, fault, status
from entrypoint.model.hub import Hub, is_offline
from entrypoint.planning.draft import AnyDraft
from entrypoint.planning.files import Files, ManifestFiles
from entrypoint.request.request import DEFAULT_MODEL_FOLDERS, Request
from entrypoint.util.units import parse_boolean


def default_model(request: Request, files: Files) -> str | None:
    """Where the model is, when no argument says."""
    if request.model_file.model:
        return request.model_file.model
    if not files.can_read or is_modelcar(request):
        return DEFAULT_MODEL_FOLDERS[0]
    empty = []
    for folder in DEFAULT_MODEL_FOLDERS:
        try:
            is_filled = files.ask_once(folder, partial(_is_filled, folder))
        except Unsized:  # something is mounted there; `locate` will say that it stalled
            return folder
        if is_filled:
            return folder
        if is_filled is not None:
            empty.append(folder)
    return empty[0] if empty else None


def _is_filled(folder: str) -> bool | None:
    """None where it is absent."""
    if not os.path.lexists(folder):
        return None
    return os.path.isdir(folder) and bool(entries(folder))


def no_model(flag: str, understood: Known) -> Refusal:
    message = f"no model was given, and neither {' nor '.join(DEFAULT_MODEL_FOLDERS)} exists"
    fix = f"pass `{flag} PATH`, or mount the model at /models"
    return Refusal(error(codes.MODEL_MISSING, message, fix, rests_on=understood))


def is_modelcar(request: Request) -> bool:
    return request.env.get("MODEL_INIT_MODE") == "async"


def is_pending(request: Request, files: Files, reference: str) -> bool:
    """A modelcar links the model in after we start. A denied path raises: waiting cannot help."""
    if not is_modelcar(request) or not os.path.isabs(reference):
        return False
    try:
        return files.ask_storage(lambda: status(reference) is None)
    except Unsized:  # `locate` will say that it stalled
        return False


def explain_pending(draft: AnyDraft, reference: str) -> Iterator[Finding]:
    """Say so if the model cannot be read yet, because a modelcar has not linked it."""
    request, files = draft.request, draft.files
    if files.can_read and is_pending(request, files, reference):
        if files.has_waited:
            message = f"{reference} did not appear in {request.settings.wait} s"
            longer = SetEnv("PREFLIGHT_WAIT", str(max(1800, 2 * request.settings.wait)))
            fix = Fix("read the modelcar container's log, or set ", longer)
            raise fault(codes.MODEL_MISSING, message, fix)
        message = f"{reference} is not linked yet; a launch would wait for it"
        yield warning(codes.MODEL_PENDING, message, "plan again once the modelcar is running")


def hub_of(draft: AnyDraft, cache: str | None, token: str | None) -> Hub:
    """The hub as huggingface_hub would reach it in the engine's environment."""
    env, home, files = draft.env, draft.machine.identity.home, draft.files
    kept, is_implicit = None, not draft.args.has("--hf-token")
    if isinstance(files, ManifestFiles):
        env, home, cache, token = files.hub_env, None, None, None
        kept, is_implicit = files.hub_cache, True
    home = folders.home_of(env, home or os.path.expanduser("~"))
    hub = Hub(
        cache=cache or folders.cache_folders(env, home)["HF_HUB_CACHE"],
        endpoint=env.get("HF_ENDPOINT", "").rstrip("/") or None,
        token=token,
        offline=is_offline(env),
        kept=kept,
    )
    # With no value, vLLM's --hf-token asks for the stored token outright.
    if token or (is_implicit and parse_boolean(env.get("HF_HUB_DISABLE_IMPLICIT_TOKEN", ""))):
        return hub
    in_env = env.get("HF_TOKEN") or env.get("HUGGING_FACE_HUB_TOKEN") or ""
    return replace(hub, token=in_env.strip() or None, token_file=folders.token_file(env, home))
