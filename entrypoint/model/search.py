"""Turn what the user called the model into the file or folder that holds it."""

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

MAX_DEPTH = 5  # cache/huggingface/hub/models--org--name/snapshots/REVISION
MAX_FOLDERS = 2000
CONFIGS = ("config.json", "params.json")
WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pt")
NOT_SEARCHED = ("lost+found", "blobs", "refs", "__pycache__")

_HUB_ID = re.compile(r"(?:hf://)?(\w[\w.-]*(?:/\w[\w.-]*)?)(?:@([\w./-]+))?(?::([^:]+))?")


@dataclass(frozen=True)
class Local:
    path: str
    format: Format


@dataclass(frozen=True)
class HubId:
    repo: str
    revision: str | None = None
    selector: str | None = None  # a quantisation, or a file pattern

    @property
    def format(self) -> Format:
        return "gguf" if self.selector or "gguf" in self.repo.lower() else "checkpoint"


@dataclass(frozen=True)
class Elsewhere:
    """In a store that only the engine reads, such as s3://."""

    url: str


def locate(reference: str, wanted: Format | None = None) -> Local | HubId | Elsewhere:
    """Paths are never resolved: a modelcar's link only works as it is."""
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
        return _one_in(path, wanted, selector)
    folder, name = os.path.split(path)
    if wanted != "gguf" and (name in CONFIGS or name.endswith((*WEIGHT_SUFFIXES, ".index.json"))):
        return Local(folder or ".", "checkpoint")
    return Local(first_split(path) if os.path.exists(first_split(path)) else path, "gguf")


def parse_hub_id(reference: str) -> HubId | None:
    match = _HUB_ID.fullmatch(reference)
    if match is None or match[1].endswith((".gguf", *WEIGHT_SUFFIXES)):
        return None
    return HubId(*match.groups())


def _absent(path: str) -> Refusal:
    refusal = missing(path)
    above = os.path.dirname(path.rstrip("/"))
    if not os.path.islink(path) and above.strip("/") and os.access(above, os.R_OK | os.X_OK):
        names = [entry.name for entry in entries(above)] if os.path.isdir(above) else []
        holds = f"holds {listed(names)}" if names else "is empty"
        found = refusal.finding
        return Refusal(replace(found, message=f"{found.message}; {above} {holds}"))
    return refusal


def pipeline(folder: str) -> Unsized:
    fix = "pass `--omni`, in an image that has vllm-omni; the engines alone do not serve one"
    return Unsized(f"{folder} is a diffusers pipeline", fix)


def _one_in(folder: str, wanted: Format | None, selector: str | None) -> Local:
    if status(os.path.join(folder, "model_index.json")) and not selector:
        raise pipeline(folder)  # its parts are not models to choose from
    found = list(models_in(folder, None if selector else wanted))
    if selector:
        found = [model for model in found if selects(selector, os.path.relpath(model.path, folder))]
    found = [model for model in found if model.format == wanted] or found
    if len(found) == 1:
        return found[0]
    if found:
        message = f"{folder} holds {len(found)} models: {listed([m.path for m in found], 10)}"
        one = SetFlag("--model", found[0].path)
        raise fault(codes.MODEL_AMBIGUOUS, message, Fix("name one, as in ", one))
    names = [entry.name for entry in entries(folder)]
    if any(name.endswith(WEIGHT_SUFFIXES) or name in CONFIGS for name in names) and not selector:
        return Local(folder, "checkpoint")  # its reader says what is lacking
    holds = f"holds no {selector or 'model'}, only {listed(names)}" if names else "is empty"
    fix = "check the mount, and that the download finished before this container started"
    raise fault(codes.MODEL_MISSING, f"{folder} {holds}", fix)


def models_in(folder: str, wanted: Format | None) -> Iterator[Local]:
    """The models at the shallowest depth that has any on each branch."""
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
            if not path.startswith(checkpoints):  # sentence-transformers nests configs
                yield Local(path, "checkpoint")
            if wanted != "gguf":
                continue
            checkpoints += (os.path.join(path, ""),)
        yield from (Local(os.path.join(path, name), "gguf") for name in ggufs)
        if depth < MAX_DEPTH:
            folders = (e for e in children if os.path.isdir(e.path) and e.name not in NOT_SEARCHED)
            pending += [(entry.path, depth + 1) for entry in folders]


def _main_snapshot(path: str) -> str:
    return cached_snapshot(path, "main") or path


def cached_snapshot(repo_folder: str, revision: str) -> str | None:
    """The folder of one revision in a hub cache's `models--org--name`."""
    ref = os.path.join(repo_folder, "refs", revision)
    if os.path.isfile(ref) and os.access(ref, os.R_OK):
        with open(ref, errors="replace") as file:
            revision = os.path.basename(file.read(128).strip())
    snapshot = os.path.join(repo_folder, "snapshots", revision)
    return snapshot if revision and os.path.isdir(snapshot) else None


def main_ggufs(names: Iterable[str]) -> list[str]:
    """One name for each model: no projector, importance matrix or draft, and only a first split."""
    ggufs = sorted(name for name in names if name.lower().endswith(".gguf"))
    models = [n for n in ggufs if not re.search(r"mmproj|(^|/)imatrix", n.lower())]
    # llama-server's own test for a draft. A lone file is a model, whatever its name.
    drafts = re.compile(r"(mtp|eagle3|dflash|dspark)-")
    models = [name for name in models if not drafts.search(os.path.basename(name))] or models
    firsts = {first_split(name): name for name in reversed(models)}
    return sorted(firsts.values())


def selects(selector: str, name: str) -> bool:
    name, selector = name.lower(), selector.lower()
    if any(sign in selector for sign in "*?[") or selector.endswith(".gguf"):
        return any(fnmatch.fnmatch(part, selector) for part in (name, os.path.basename(name)))
    return re.search(rf"(?<![a-z0-9]){re.escape(selector)}(?![a-z0-9_])", name) is not None
