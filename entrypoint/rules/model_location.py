"""The part of finding the model that both engines share. It touches files."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar, cast

from entrypoint.core import codes
from entrypoint.core.certainty import Known
from entrypoint.core.edits import Fix, SetEnv
from entrypoint.core.finding import Finding, Refusal, error, info, warning
from entrypoint.machine import folders
from entrypoint.model import search
from entrypoint.model.access import Stalled, read_local
from entrypoint.model.facts import Unsized
from entrypoint.model.files import entries, fault, status
from entrypoint.model.hub import Hub, is_offline
from entrypoint.model.search import Elsewhere, Format, HubId, Local
from entrypoint.planning.draft import AnyDraft
from entrypoint.request.request import DEFAULT_MODEL_FOLDERS, Request
from entrypoint.util.units import parse_boolean

T = TypeVar("T")

_STALLED = "stalled"


def ask_storage(request: Request, look: Callable[[], T]) -> T:
    """Under a deadline. Storage that has missed one is not asked again."""
    if stalled := request.looked_up.get(_STALLED):
        raise cast(Stalled, stalled)
    try:
        return read_local(look)
    except Stalled as slow:
        request.looked_up[_STALLED] = slow
        raise


def read_once(request: Request, question: object, ask: Callable[[], T]) -> T:
    """Remember the answer, as a plan may run its rules again, and `check` plans many starts."""
    if question not in request.looked_up:
        try:
            request.looked_up[question] = ask()
        except (Refusal, Unsized) as problem:
            request.looked_up[question] = problem
    answer = request.looked_up[question]
    if isinstance(answer, Refusal | Unsized):
        raise answer
    return cast(T, answer)


def _ask_once(request: Request, question: object, look: Callable[[], T]) -> T:
    return read_once(request, question, partial(ask_storage, request, look))


def locate(
    request: Request, reference: str, wanted: Format | None = None
) -> Local | HubId | Elsewhere:
    """The search that chose the engine serves its reader too, unless the format would change it."""
    earlier = request.looked_up.get((reference, None))
    if earlier and not _depends_on_format(earlier, wanted):
        wanted = None
    return _ask_once(request, (reference, wanted), partial(search.locate, reference, wanted))


def _depends_on_format(answer: object, wanted: Format | None) -> bool:
    if isinstance(answer, Refusal):
        return answer.finding.code == codes.MODEL_AMBIGUOUS
    return isinstance(answer, Local) and answer.format != wanted


def is_file(request: Request, path: str) -> bool:
    """False on storage that has stalled, where asking would hang."""
    return _STALLED not in request.looked_up and os.path.exists(path) and not os.path.isdir(path)


def default_model(request: Request) -> str | None:
    """Where the model is, when no argument says."""
    if request.model_file.model:
        return request.model_file.model
    if request.mount or is_modelcar(request):
        return DEFAULT_MODEL_FOLDERS[0]
    empty = []
    for folder in DEFAULT_MODEL_FOLDERS:
        try:
            is_filled = _ask_once(request, folder, partial(_is_filled, folder))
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


def is_pending(request: Request, reference: str) -> bool:
    """A modelcar links the model in after we start. A denied path raises: waiting cannot help."""
    if not is_modelcar(request) or not os.path.isabs(reference):
        return False
    try:
        return ask_storage(request, lambda: status(reference) is None)
    except Unsized:  # `locate` will say that it stalled
        return False


def unavailable(request: Request, reference: str) -> Iterator[Finding]:
    """Why the model cannot be read yet, where that is no fault of the start."""
    if request.mount is not None:
        if request.mount.model is None:
            message = (
                f"{reference} is not here, so its files and the memory it needs are not checked"
            )
            advice = "give `check` a local copy with --model PATH, or for a hub id pass --hub"
            yield info(codes.MODEL_NOT_CHECKED, message, advice)
    elif is_pending(request, reference):
        if request.waited:
            message = f"{reference} did not appear in {request.settings.wait} s"
            longer = SetEnv("PREFLIGHT_WAIT", str(max(1800, 2 * request.settings.wait)))
            fix = Fix("read the modelcar container's log, or set ", longer)
            raise fault(codes.MODEL_MISSING, message, fix)
        message = f"{reference} is not linked yet; a launch would wait for it"
        yield warning(codes.MODEL_PENDING, message, "plan again once the modelcar is running")


def hub_of(draft: AnyDraft, cache: str | None, token: str | None) -> Hub:
    """The hub as huggingface_hub would reach it in the engine's environment."""
    env, home, mount = draft.env, draft.machine.identity.home, draft.request.mount
    if mount:
        env, home, cache, token = mount.env, None, None, None
    home = folders.home_of(env, home or os.path.expanduser("~"))
    hub = Hub(
        cache=cache or folders.cache_folders(env, home)["HF_HUB_CACHE"],
        endpoint=env.get("HF_ENDPOINT", "").rstrip("/") or None,
        token=token,
        offline=is_offline(env),
        kept=mount.kept if mount else None,
    )
    # With no value, vLLM's --hf-token asks for the stored token outright.
    is_implicit = mount is not None or not draft.args.has("--hf-token")
    if token or (is_implicit and parse_boolean(env.get("HF_HUB_DISABLE_IMPLICIT_TOKEN", ""))):
        return hub
    in_env = env.get("HF_TOKEN") or env.get("HUGGING_FACE_HUB_TOKEN") or ""
    return replace(hub, token=in_env.strip() or None, token_file=folders.token_file(env, home))
