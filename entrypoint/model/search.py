"""Find the file, folder or hub repository that the user's name for a model refers to."""

import fnmatch
import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Refusal
from entrypoint.model.facts import Unsized
from entrypoint.model.files import entries, fault, listed, missing, status
from entrypoint.model.splits import first_split

Format = Literal["gguf", "checkpoint"]

MAX_DEPTH = 5  # This reaches cache/huggingface/hub/models--org--name/snapshots/REVISION.
MAX_FOLDERS = 2000
CONFIGS = ("config.json", "params.json")
WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pt")
NOT_SEARCHED = ("lost+found", "blobs", "refs", "__pycache__")

_HUB_ID = re.compile(r"(?:hf://)?(\w[\w.-]*(?:/\w[\w.-]*)?)(?:@([\w./-]+))?(?::([^:]+))?")


@dataclass(frozen=True)
class Local:
    """The model is a GGUF file or a checkpoint's folder on this machine."""

    path: str
    format: Format


@dataclass(frozen=True)
class HubId:
    """The model is a repository on the hub."""

    repo: str
    revision: str | None = None
    selector: str | None = None  # This is a quantisation or a file pattern.

    @property
    def format(self) -> Format:
        return "gguf" if self.selector or "gguf" in self.repo.lower() else "checkpoint"


@dataclass(frozen=True)
class Elsewhere:
    """The model is in a store that only the engine reads, such as s3://."""

    url: str


def locate(reference: str, wanted: Format | None = None) -> Local | HubId | Elsewhere:
    """Return where a model is, preferring the `wanted` format. Refuse a path that does not exist.

    Symbolic links are never resolved, because a modelcar's link works only as it was given.
    """
    if re.match(r"(?!hf:|file:)[a-z][a-z0-9+.-]*://", reference):
        return Elsewhere(reference)
    path, selector = reference.removeprefix("file://"), None
    if status(path) is None and path.startswith("~/"):
        path = os.path.expanduser(path)
    if status(path) is None and os.path.isdir(path.rpartition(":")[0]):
        path, _, selector = path.rpartition(":")
    found = status(path)
    if found is None:
        if (hub_id := parse_hub_id(reference)) and not os.path.lexists(path):
            return hub_id
        raise _absent(path)
    if stat.S_ISDIR(found.st_mode):
        return _only_model_in(path, wanted, selector)
    folder, name = os.path.split(path)
    if wanted != "gguf" and (name in CONFIGS or name.endswith((*WEIGHT_SUFFIXES, ".index.json"))):
        return Local(folder or ".", "checkpoint")
    return Local(first_split(path) if os.path.exists(first_split(path)) else path, "gguf")


def parse_hub_id(reference: str) -> HubId | None:
    """Parse `[hf://][OWNER/]NAME[@REVISION][:SELECTOR]`. Return None for anything else."""
    match = _HUB_ID.fullmatch(reference)
    if match is None or match[1].endswith((".gguf", *WEIGHT_SUFFIXES)):
        return None
    return HubId(*match.groups())


def _absent(path: str) -> Refusal:
    """Return the refusal for a missing path, saying what its parent folder holds if possible."""
    refusal = missing(path)
    parent = os.path.dirname(path.rstrip("/"))
    if not os.path.islink(path) and parent.strip("/") and os.access(parent, os.R_OK | os.X_OK):
        names = [entry.name for entry in entries(parent)] if os.path.isdir(parent) else []
        holds = f"holds {listed(names)}" if names else "is empty"
        found = refusal.finding
        return Refusal(replace(found, message=f"{found.message}; {parent} {holds}"))
    return refusal


def pipeline(folder: str) -> Unsized:
    """Return the reason why a diffusers pipeline is not sized, with the way to serve one."""
    fix = (
        "pass `--omni` in an image that has vllm-omni; plain vLLM and llama-server cannot serve it"
    )
    return Unsized(f"{folder} is a diffusers pipeline", fix)


def _only_model_in(folder: str, wanted: Format | None, selector: str | None) -> Local:
    """Return the one model under a folder. Refuse if there are several or none."""
    if status(os.path.join(folder, "model_index.json")) and not selector:
        raise pipeline(folder)  # A pipeline's components are not models to choose from.
    found = list(models_in(folder, None if selector else wanted))
    if selector:
        found = [model for model in found if selects(selector, os.path.relpath(model.path, folder))]
    found = [model for model in found if model.format == wanted] or found
    if len(found) == 1:
        return found[0]
    if found:
        paths = [model.path for model in found]
        message = f"{folder} holds {len(found)} models: {listed(paths, 10)}"
        first = SetFlag("--model", found[0].path)
        raise fault(codes.MODEL_AMBIGUOUS, message, Fix("name one, as in ", first))
    names = [entry.name for entry in entries(folder)]
    if any(name.endswith(WEIGHT_SUFFIXES) or name in CONFIGS for name in names) and not selector:
        return Local(folder, "checkpoint")  # The checkpoint's reader will say what is missing.
    holds = f"holds no {selector or 'model'}, only {listed(names)}" if names else "is empty"
    fix = "check the mount, and that the download finished before this container started"
    raise fault(codes.MODEL_MISSING, f"{folder} {holds}", fix)


def models_in(folder: str, wanted: Format | None) -> Iterator[Local]:
    """Yield the models under a folder, shallowest first.

    The search goes inside a checkpoint's folder only if a GGUF is wanted.
    """
    pending, searched = [(folder, 0)], 0
    checkpoints: tuple[str, ...] = ()
    while pending and searched < MAX_FOLDERS:
        (path, depth), searched = pending.pop(0), searched + 1
        if depth and not os.access(path, os.R_OK | os.X_OK):
            continue
        path = _main_snapshot(path)
        children = [
            entry for entry in entries(path) if entry.name == ".cache" or entry.name[0] != "."
        ]
        names = [entry.name for entry in children]
        ggufs = main_ggufs(names)
        has_weights = any(name.endswith(WEIGHT_SUFFIXES) for name in names)
        is_checkpoint = any(name in CONFIGS for name in names) and (has_weights or not ggufs)
        if is_checkpoint and not (wanted == "gguf" and ggufs):
            if not path.startswith(checkpoints):  # sentence-transformers nests configs.
                yield Local(path, "checkpoint")
            if wanted != "gguf":
                continue
            checkpoints += (os.path.join(path, ""),)
        yield from (Local(os.path.join(path, name), "gguf") for name in ggufs)
        if depth < MAX_DEPTH:
            pending += [
                (entry.path, depth + 1)
                for entry in children
                if os.path.isdir(entry.path) and entry.name not in NOT_SEARCHED
            ]


def _main_snapshot(path: str) -> str:
    return cached_snapshot(path, "main") or path


def cached_snapshot(repo_folder: str, revision: str) -> str | None:
    """Return a revision's folder in a hub cache's `models--org--name`, or None if it is absent."""
    ref = os.path.join(repo_folder, "refs", revision)
    if os.path.isfile(ref) and os.access(ref, os.R_OK):
        with open(ref, errors="replace") as file:
            revision = os.path.basename(file.read(128).strip())
    snapshot = os.path.join(repo_folder, "snapshots", revision)
    return snapshot if revision and os.path.isdir(snapshot) else None


def main_ggufs(names: Iterable[str]) -> list[str]:
    """Return one file name for each GGUF model, which is the first split if it has several.

    Projectors, importance matrices and draft models are left out.
    """
    ggufs = sorted(name for name in names if name.lower().endswith(".gguf"))
    models = [name for name in ggufs if not re.search(r"mmproj|(^|/)imatrix", name.lower())]
    # This is llama-server's own test for a draft. If every file passes it, they count as models.
    drafts = re.compile(r"(mtp|eagle3|dflash|dspark)-")
    models = [name for name in models if not drafts.search(os.path.basename(name))] or models
    firsts = {first_split(name): name for name in reversed(models)}
    return sorted(firsts.values())


def selects(selector: str, name: str) -> bool:
    """Return whether a file name matches a selector, which is a pattern or a quantisation."""
    name, selector = name.lower(), selector.lower()
    if any(sign in selector for sign in "*?[") or selector.endswith(".gguf"):
        return any(fnmatch.fnmatch(part, selector) for part in (name, os.path.basename(name)))
    return re.search(rf"(?<![a-z0-9]){re.escape(selector)}(?![a-z0-9_])", name) is not None
