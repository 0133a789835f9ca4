"""The part of finding the model that both engines share. It touches files."""

import os
from collections.abc import Iterator
from dataclasses import replace

from entrypoint.machine import folders
from entrypoint.model.files import entries, status
from entrypoint.model.hub import Hub, is_offline
from entrypoint.plan import Finding, Refusal, info, warning
from entrypoint.request.request import DEFAULT_MODEL_FOLDERS, Request
from entrypoint.rules.draft import AnyDraft
from entrypoint.units import parse_boolean


def default_model(request: Request) -> str | None:
    """Where the model is, when no argument says."""
    if request.model_file.model:
        return request.model_file.model
    if request.mount or is_modelcar(request):
        return DEFAULT_MODEL_FOLDERS[0]
    present = [folder for folder in DEFAULT_MODEL_FOLDERS if os.path.lexists(folder)]
    filled = (folder for folder in present if os.path.isdir(folder) and entries(folder))
    return next(filled, present[0] if present else None)


def no_model(flag: str) -> Refusal:
    message = f"no model was given, and neither {' nor '.join(DEFAULT_MODEL_FOLDERS)} exists"
    return Refusal("model.missing", message, f"pass `{flag} PATH`, or mount the model at /models")


def is_modelcar(request: Request) -> bool:
    return request.env.get("MODEL_INIT_MODE") == "async"


def is_pending(request: Request, reference: str) -> bool:
    """A modelcar links the model in after we start. A denied path raises: waiting cannot help."""
    return is_modelcar(request) and os.path.isabs(reference) and status(reference) is None


def unavailable(request: Request, reference: str) -> Iterator[Finding]:
    """Why the model cannot be read yet, where that is no fault of the start."""
    if request.mount is not None:
        if request.mount.model is None:
            message = (
                f"{reference} is not here, so its files and the memory it needs are not checked"
            )
            yield info("model.not-checked", message, "give `check` a local copy with --model PATH")
    elif is_pending(request, reference):
        if request.waited:
            message = f"{reference} did not appear in {request.settings.wait} s"
            fix = "read the modelcar container's log, or set `PREFLIGHT_WAIT=1800`"
            raise Refusal("model.missing", message, fix)
        message = f"{reference} is not linked yet; a launch would wait for it"
        yield warning("model.pending", message, "plan again once the modelcar is running")


def hub_of(draft: AnyDraft, cache: str | None, token: str | None, offline: bool = False) -> Hub:
    """The hub as huggingface_hub would reach it in the engine's environment."""
    env = draft.env
    home = folders.home_of(env, draft.machine.identity.home or os.path.expanduser("~"))
    caches = folders.cache_folders(env, home)
    hub = Hub(
        cache=cache or caches["HF_HUB_CACHE"],
        endpoint=env.get("HF_ENDPOINT", "").rstrip("/") or None,
        token=token,
        offline=offline or is_offline(env),
    )
    # With no value, vLLM's --hf-token asks for the stored token outright.
    is_implicit = not draft.args.has("--hf-token")
    if token or (is_implicit and parse_boolean(env.get("HF_HUB_DISABLE_IMPLICIT_TOKEN", ""))):
        return hub
    in_env = env.get("HF_TOKEN") or env.get("HUGGING_FACE_HUB_TOKEN") or ""
    stored = env.get("HF_TOKEN_PATH") or os.path.join(caches["HF_HOME"], "token")
    return replace(hub, token=in_env.strip() or None, token_file=os.path.expanduser(stored))
