"""Find and read the models that this start will load. These steps read files."""

import contextlib
import glob
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from entrypoint.core import codes
from entrypoint.core.certainty import fact
from entrypoint.core.edits import DropFlag, SetFlag
from entrypoint.core.finding import Finding, Refusal, change, error, info, repair
from entrypoint.engines.llama.arguments.grammar import (
    DOWNLOADS,
    LISTED,
    ROUTER_FLAGS,
    LlamaDraft,
    as_set,
)
from entrypoint.engines.llama.certainty import is_laid_out
from entrypoint.engines.llama.install.features import build_of, has_preset_model, is_router
from entrypoint.machine import folders
from entrypoint.machine.mounts import is_on_tmpfs
from entrypoint.model.access import Unavailable, Unreachable, read_from_hub
from entrypoint.model.facts import Download, Gguf, Unsized
from entrypoint.model.files import Folder, ModelFiles, fault, listed
from entrypoint.model.gguf import description, file_set
from entrypoint.model.hub import DEFAULT_QUANTS, Hub, choose_gguf, gguf_names, has_quant
from entrypoint.model.search import Elsewhere, HubId, Local, parse_hub_id
from entrypoint.planning.draft import ReadResult
from entrypoint.request.arguments import POSITIONAL
from entrypoint.rules import model_location

# llama-server's cache is below the first of these variables that is set. It expands neither `~`
# nor variables in their values.
CACHES = (
    ("LLAMA_CACHE",),
    ("HF_HUB_CACHE",),
    ("HUGGINGFACE_HUB_CACHE",),
    ("HF_HOME", "hub"),
    ("XDG_CACHE_HOME", "huggingface/hub"),
)
# These flags change what is read about a model, so they are part of the key that caches a read.
READING_FLAGS = (
    "--override-kv",
    "--mmproj",
    "--mmproj-auto",
    "--image-max-tokens",
    "--model-draft",
    "--lora",
)


def find_model(draft: LlamaDraft) -> Iterator[Finding]:
    """Find the model, and make the arguments name it in a form that llama-server accepts."""
    args, request = draft.args, draft.request
    option = args.find("--model", POSITIONAL)
    if (
        args.has(*DOWNLOADS)
        or has_preset_model(draft)
        or (option is None and args.has(*ROUTER_FLAGS))
    ):
        return
    reference = option.value if option else model_location.default_model(request, draft.files)
    if (option is None or not reference) and _is_left_to_route(draft, reference):
        yield info(codes.ROUTER, "no model was given, so llama-server routes to its cached models")
        return
    if not reference:
        routes = LISTED.unless(
            build_of(draft).downloads_on_request,
            "this build starts as a router, which can download models on request",
        )
        raise model_location.no_model("--model", args.understood & routes)
    if option is None or option.name == POSITIONAL:
        code = (
            codes.CONFIG_APPLIED
            if option is None and request.model_file.model
            else codes.MODEL_FOUND
        )
        cleanup = [option.dropped()] if option else []
        named = change(code, f"--model {reference}", *cleanup, SetFlag("--model", reference))
        yield replace(
            named, rests_on=fact("llama-server takes no positional argument") if option else None
        )
    draft.files.require_readable()
    if model_location.is_pending(request, draft.files, reference):
        return
    found = draft.files.locate(reference, "gguf")
    if found != Local(reference, "gguf"):
        flags = _flags_for(draft, found)
        unset_variables = [
            option.dropped() for option in args.background if option.name == "--model"
        ]
        cause = f"{reference} is not itself the GGUF file that llama-server needs"
        outcome = f"the start uses {' '.join(map(str, flags))}"
        changes = (DropFlag("--model"), *unset_variables, *flags)
        searched = fact("the files at that path were examined")
        about = as_set(draft, "--model")
        yield repair(codes.MODEL_FOUND, cause, outcome, *changes, rests_on=searched, about=about)


def _flags_for(draft: LlamaDraft, found: Local | HubId | Elsewhere) -> list[SetFlag]:
    """Return the flags that make llama-server load the model that was found."""
    if isinstance(found, Elsewhere):
        if not found.url.startswith("http"):
            message = f"llama-server cannot read {found.url}"
            raise fault(codes.MODEL_FORMAT, message, "download it first, and pass `--model PATH`")
        return [SetFlag("--model-url", found.url)]
    if isinstance(found, Local):
        _require_gguf(found)
        return [SetFlag("--model", found.path)]
    if found.revision:
        return [_at_revision(draft, found)]
    if "/" not in found.repo:
        raise fault(codes.MODEL_MISSING, f"{found.repo} does not exist", "pass `--model PATH`")
    if found.selector and found.selector.endswith(".gguf") and "*" not in found.selector:
        return [SetFlag("--hf-repo", found.repo), SetFlag("--hf-file", found.selector)]
    quant = (found.selector or "").removesuffix(".gguf").strip("*.-")
    return [SetFlag("--hf-repo", f"{found.repo}:{quant}" if quant else found.repo)]


def _at_revision(draft: LlamaDraft, hub_id: HubId) -> SetFlag:
    """Return a flag that names the file itself, because --hf-repo takes no revision."""
    hub = _hub(draft)

    def flag(files: ModelFiles) -> SetFlag:
        name = choose_gguf(hub_id, gguf_names(files))
        if not files.remote:
            return SetFlag("--model", files.path(name))
        endpoint = hub.endpoint or "https://huggingface.co"
        return SetFlag("--model-url", f"{endpoint}/{hub_id.repo}/resolve/{hub_id.revision}/{name}")

    try:
        return read_from_hub(hub_id, hub, flag)
    except Unavailable as denial:
        finding = model_location.refuse_unavailable(draft, denial, draft.args.understood)
        raise Refusal(finding) from None


def _require_gguf(found: Local) -> None:
    if found.format != "gguf":
        message = f"{found.path} is a Hugging Face checkpoint, and llama-server reads only GGUF"
        fix = "serve it with the vLLM image, or convert it with llama.cpp's convert_hf_to_gguf.py"
        raise fault(codes.MODEL_FORMAT, message, fix)


def _hub(draft: LlamaDraft) -> Hub:
    """Return the hub as llama-server reaches it, with only some of huggingface_hub's variables."""
    args, env = draft.args, draft.env
    if not draft.files.can_read:
        return model_location.hub_of(draft, None, None)
    home = folders.home_of(env, draft.machine.identity.home or os.path.expanduser("~"))
    caches = (os.path.join(env[name], *below) for name, *below in CACHES if env.get(name))
    return Hub(
        cache=next(caches, os.path.join(home, ".cache/huggingface/hub")),
        endpoint=(env.get("MODEL_ENDPOINT") or env.get("HF_ENDPOINT", "")).rstrip("/") or None,
        token=args.text("--hf-token") or env.get("HF_TOKEN") or None,
        offline=bool(args.switch("--offline")),
        # Older builds have a cache of their own.
        other_cache=os.path.join(env.get("XDG_CACHE_HOME") or f"{home}/.cache", "llama.cpp"),
    )


def _is_left_to_route(draft: LlamaDraft, default: str | None) -> bool:
    """Return whether a start that names no model is probably meant to be a router.

    That may be so where the default folder does not hold one clear model, as when it is the cache.
    """
    request = draft.request
    if not default:
        return _has_cached_models(draft)
    if request.model_file.model or not draft.files.can_read or model_location.is_modelcar(request):
        return False
    try:
        draft.files.locate(default, "gguf")
    except Refusal:
        is_cache = f"{_hub(draft).cache}/".startswith(f"{default}/")
        return _has_cached_models(draft) or (is_cache and build_of(draft).downloads_on_request)
    except Unsized:  # `find_model` repeats the search, and reports this.
        return False
    return False


def _has_cached_models(draft: LlamaDraft) -> bool:
    """Return whether the cache holds a GGUF file, and this build can act as a router."""
    return caches_a_gguf(draft) and draft.args.grammar.flag("--models-dir") is not None


def caches_a_gguf(draft: LlamaDraft) -> bool:
    hub = _hub(draft)
    patterns = ("models--*/snapshots/*/**/*.gguf", "*.gguf", "../../llama.cpp/*.gguf")
    paths = [os.path.normpath(f"{glob.escape(hub.cache)}/{pattern}") for pattern in patterns]
    paths += [f"{glob.escape(hub.other_cache)}/*.gguf"] if hub.other_cache else []
    return any(glob.glob(path, recursive=True) for path in paths)


def https_download(draft: LlamaDraft) -> str | None:
    """Name a setting for which llama-server must download over HTTPS, or else return None."""
    args, hub = draft.args, _hub(draft)
    if hub.offline:
        return None
    urls = {flag: args.text(flag) for flag in ("--model-url", "--mmproj-url")}
    is_cached = draft.model is not None and draft.model.download is None
    from_hub = [args.in_use("--hf-repo-draft"), None if is_cached else args.in_use("--hf-repo")]
    from_hub.append("the preset" if has_preset_model(draft) else None)
    urls |= dict.fromkeys(filter(None, from_hub), hub.endpoint or "https:")
    urls["--docker-repo"] = args.text("--docker-repo") and "https:"
    return next((name for name, url in urls.items() if (url or "").startswith("https:")), None)


def read_model(draft: LlamaDraft) -> Iterator[Finding | ReadResult[Gguf]]:
    try:
        yield from _read_models(draft)
    except Unavailable as denial:
        fetches = draft.args.understood.unless(
            draft.args.has("--model"), "llama-server may use the file that --model names"
        )
        yield model_location.refuse_unavailable(draft, denial, fetches)


def _read_models(draft: LlamaDraft) -> Iterator[Finding | ReadResult[Gguf]]:
    args = draft.args
    if is_router(draft):
        draft.files.require_readable()
        if args.has(*ROUTER_FLAGS):
            from entrypoint.engines.llama.model.router import routed_models

            routed = routed_models(draft, lambda path: _read(draft, path))
            yield ReadResult(routed=draft.files.read_in_time(lambda: tuple(routed)))
        return
    reference = args.text(*DOWNLOADS, "--model") or "the preset's model"
    if reasons := list(model_location.explain_pending(draft, reference)):
        yield from reasons
    elif not draft.files.can_read:
        yield ReadResult(_stand_in(draft, draft.files.model_to_read(reference)))
    elif args.has("--hf-repo") and (hub_id := parse_hub_id(reference)):
        hub_id = replace(hub_id, selector=args.text("--hf-file") or hub_id.selector)
        model = _read_once(draft, hub_id, partial(_read_hub_model, draft, hub_id))
        yield ReadResult(draft.files.read_in_time(lambda: _with_companions(draft, model)))
    elif args.has(*DOWNLOADS) or has_preset_model(draft):
        yield info(
            codes.MODEL_REMOTE, f"llama-server fetches {reference} itself, so it is not sized"
        )
    elif draft.files.is_file(reference):  # Otherwise `find_model` has reported the problem.
        read = partial(
            draft.files.read_in_time, lambda: _with_companions(draft, _read(draft, reference))
        )
        yield ReadResult(_read_once(draft, reference, read))


def check_layers(draft: LlamaDraft) -> Iterator[Finding]:
    """Refuse a GGUF that has no tensors for some of the layers that its header counts."""
    model = draft.model
    # Files are published without their layers for multi-token prediction.
    if model is None or not model.verified or model.has_mtp:
        return
    if absent := [str(index) for index, layer in enumerate(model.layers) if not layer.weights]:
        message = f"{model.name} has {len(model.layers)} layers, and lacks layer {listed(absent)}"
        fails = is_laid_out(draft, model).unless(
            draft.args.has("--override-kv", *DOWNLOADS), "llama-server may load other layers"
        )
        fix = "convert the model again, from a checkpoint whose config matches its weights"
        yield error(codes.MODEL_TENSORS, message, fix, rests_on=fails)


def check_download(draft: LlamaDraft) -> Iterator[Finding]:
    """Check that llama-server's cache has room for the model that it will download."""
    # Older builds download to the path that --model names.
    if draft.model and draft.model.download and not draft.args.has("--model"):
        is_placed = build_of(draft).shares_hub_cache or draft.env.get("LLAMA_CACHE")
        goes_there = draft.args.understood.unless(not is_placed, "this build may use another cache")
        yield from model_location.check_space(
            draft, [draft.model.download], _hub(draft), "LLAMA_CACHE", goes_there
        )


def _read_once(draft: LlamaDraft, model: object, read: Callable[[], Gguf]) -> Gguf:
    options = [str(option) for option in draft.args.options if option.name in READING_FLAGS]
    return draft.files.read_once((model, *options), read)


def local_architecture(draft: LlamaDraft) -> str | None:
    """Return the architecture of a local model that could not be sized, or None if unreadable."""
    path = draft.args.text("--model")
    if not path or draft.args.has(*DOWNLOADS) or not draft.files.is_file(path):
        return None

    def read() -> str:
        header = file_set.read_splits(*_folder_and_name(path))
        return str(header.keys.get("general.architecture", ""))

    try:
        return draft.files.ask_storage(read)
    except (Refusal, Unsized):  # `read_model` has already reported this.
        return None


def _stand_in(draft: LlamaDraft, reference: str) -> Gguf:
    """Read the model that stands in for one whose own files cannot be read from here."""
    found = draft.files.locate(reference, "gguf")
    if isinstance(found, Elsewhere):
        raise Unsized(f"{reference} is not a local path")
    if isinstance(found, Local):
        _require_gguf(found)
        read = partial(_read, draft, found.path)
    else:
        read = partial(_read_hub_model, draft, found)
    return _read_once(draft, found, read)


def _folder_and_name(path: str) -> tuple[Folder, str]:
    folder, name = os.path.split(path)
    return Folder(folder), name


def _read(draft: LlamaDraft, path: str) -> Gguf:
    return replace(_describe(draft, *_folder_and_name(path)), in_memory=is_on_tmpfs(path))


def _describe(draft: LlamaDraft, files: ModelFiles, name: str) -> Gguf:
    """Read a GGUF model's header, and apply the integer values of --override-kv to it."""
    overrides: dict[str, Any] = {}
    for option in draft.args.options:
        if option.name == "--override-kv":
            pairs = re.findall(r"([\w.-]+)=int:(\d{1,10})", option.value or "")
            overrides |= {key: int(value) for key, value in pairs}
    return description.describe(file_set.read_splits(files, name), files.path(name), overrides)


def _read_hub_model(draft: LlamaDraft, hub_id: HubId) -> Gguf:
    """Read the file that llama-server would choose from a repository on the hub.

    llama-server chooses from the hub's listing, and from its cache only if it gets no listing.
    """
    hub, read = _hub(draft), partial(_from_hub, draft, hub_id)
    if hub_id.selector or hub.offline:
        return read_from_hub(hub_id, hub, read)
    try:
        return read_from_hub(hub_id, hub, partial(_first_choice, read))
    except Unreachable as failure:
        with contextlib.suppress(Unsized):
            return read_from_hub(hub_id, replace(hub, offline=True), read)
        raise failure from None


def _first_choice(read: Callable[[ModelFiles], Gguf], files: ModelFiles) -> Gguf:
    """Read the model, but from a cache only if that has llama-server's preferred quantisation."""
    is_preferred = any(has_quant(name, DEFAULT_QUANTS[0]) for name in gguf_names(files))
    if not files.remote and not is_preferred:
        raise Unsized("the hub may have a quantisation that llama-server prefers")
    return read(files)


def _from_hub(draft: LlamaDraft, hub_id: HubId, files: ModelFiles) -> Gguf:
    model = _model_and_projector(draft, hub_id, files)
    download = Download(hub_id.repo, model.weights + model.projector_weights)
    return replace(model, download=download if files.remote else None)


def _model_and_projector(draft: LlamaDraft, hub_id: HubId, files: ModelFiles) -> Gguf:
    """Read a repository's model, and its smallest projector unless the user opted out of that."""
    names = gguf_names(files)
    model = _describe(draft, files, choose_gguf(hub_id, names))
    declined = draft.args.switch("--mmproj-auto") is False or draft.args.has("--mmproj")
    projectors = [name for name in names if "mmproj" in name and not declined]
    if not projectors:
        return model
    name = min(projectors, key=lambda name: files.size(name) or 0)
    with contextlib.suppress(Refusal, Unsized):
        return _with_projector(draft, model, files, name)
    return replace(model, projector_weights=files.size(name) or 0)


def _with_projector(draft: LlamaDraft, model: Gguf, files: ModelFiles, name: str) -> Gguf:
    header = file_set.read_splits(files, name)
    tokens = draft.args.text("--image-max-tokens") or ""
    return replace(
        model,
        projector_weights=file_set.weight_bytes(header),
        projector_types=file_set.projector_types(header),
        projector_width=file_set.text_width(header),
        encoder=file_set.encoder_of(header, int(tokens[:6]) if tokens.isdecimal() else None),
    )


def _with_companions(draft: LlamaDraft, model: Gguf) -> Gguf:
    """Add the projector, the draft model and the LoRA adapters that the flags name."""
    args = draft.args
    declined = args.switch("--mmproj-auto") is False or args.has("--mmproj-url")
    if (projector := args.text("--mmproj")) and not declined:
        model = _with_projector(draft, model, *_folder_and_name(projector))
    if (path := args.text("--model-draft")) and not args.has("--hf-repo-draft"):
        with contextlib.suppress(Unsized):
            model = replace(model, draft=_read(draft, path))
    adapters = [option.value or "" for option in args.options if option.name == "--lora"]
    paths = [path for value in adapters for path in value.split(",") if os.path.isfile(path)]
    return replace(model, adapter_weights=sum(map(os.path.getsize, paths)))
