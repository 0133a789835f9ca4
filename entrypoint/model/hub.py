"""A hub model's files: from the local cache, else from the hub itself, weights excepted."""

import contextlib
import glob
import io
import json
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

from entrypoint.machine import bundle
from entrypoint.model.facts import Unsized
from entrypoint.model.files import Folder, ModelFiles, listed
from entrypoint.model.search import HubId, cached_snapshot, main_ggufs, selects
from entrypoint.util.units import parse_boolean

DEFAULT_QUANTS = ("Q4_K_M", "Q8_0")  # llama-server's, from its common/download.cpp
READ_AHEAD = 1 << 16
LONGEST_TOKEN = 1 << 14  # servers commonly take no longer a header


@dataclass(frozen=True)
class Hub:
    """How the engine would reach the hub."""

    cache: str
    endpoint: str | None = None
    token: str | None = None
    offline: bool = False
    token_file: str | None = None  # read where there is no token
    kept: str | None = None  # a folder for its answers, where a model is read several times


def is_offline(env: Mapping[str, str]) -> bool:
    return any(
        parse_boolean(env.get(name, "")) for name in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")
    )


def cached_files(hub_id: HubId, hub: Hub) -> Folder | None:
    folder = os.path.join(hub.cache, f"models--{hub_id.repo.replace('/', '--')}")
    snapshot = cached_snapshot(folder, hub_id.revision or "main")
    return Folder(snapshot) if snapshot else None


def gguf_names(files: ModelFiles) -> list[str]:
    if not isinstance(files, Folder):
        return files.names()
    return glob.glob("**/*.gguf", root_dir=files.folder, recursive=True)


def has_quant(name: str, tag: str) -> bool:
    return re.search(f"{re.escape(tag)}[.-]", name, re.I) is not None


def choose_gguf(hub_id: HubId, names: list[str]) -> str:
    """As llama-server does: by the quant that was named; else by its defaults; else the first."""
    models, selector = main_ggufs(names), hub_id.selector
    if selector and re.search(r"[*?[]|\.gguf$", selector):  # a file's name, which may be a draft's
        chosen = [name for name in (*models, *names) if selects(selector, name)]
    else:
        tags = (selector,) if selector else DEFAULT_QUANTS
        chosen = [name for tag in tags for name in models if has_quant(name, tag)]
        chosen += [] if selector else models
    if not chosen and not models:
        fix = "name a repository of GGUF files, or serve this one with the vLLM image"
        raise Unsized(f"{hub_id.repo} has no GGUF file, and llama-server reads only those", fix)
    if not chosen:
        fix = f"name one that it has: {listed(models, 10)}"
        raise Unsized(f"{hub_id.repo} has no {selector} file", fix)
    return chosen[0]


def token_of(hub: Hub) -> str | None:
    if hub.token or not hub.token_file:
        return hub.token
    with contextlib.suppress(OSError, UnicodeError), open(hub.token_file) as file:
        return file.read(LONGEST_TOKEN).strip() or None
    return None


def denied(hub_id: HubId, hub: Hub, status: int | None) -> str | None:
    """The way out, where the hub will deny the engine too."""
    if status not in (401, 403, 404):
        return None
    name = "check the name and the revision"
    if "/" not in hub_id.repo:
        name = f"no folder {hub_id.repo} is here either, so give its whole path, or OWNER/NAME"
    token = "give the token's account access" if token_of(hub) else "set HF_TOKEN"
    return f"the engine will get the same answer: {name}; if it is gated or private, {token}"


def _quieten_library() -> None:
    """Its log lines quote URLs with their passwords, and its telemetry makes a request.

    We are a probe's child here, so none of this outlasts the reading.
    """
    import logging

    logging.disable()
    warnings.simplefilter("ignore")
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    constants.HF_HUB_OFFLINE = False  # `Hub.offline` decides, by what the engine itself obeys.


class RemoteFiles:
    remote = True

    def __init__(self, hub_id: HubId, hub: Hub) -> None:
        if hub.offline:
            raise Unsized(
                f"{hub_id.repo} is not whole in {hub.cache}, and the hub is set offline",
                "mount a cache that holds it, give a local copy, or turn offline mode off: an"
                " engine that is offline too cannot start without it",
            )
        _quieten_library()
        bundle.lend_certificates()
        self.hub_id, self.hub = hub_id, hub
        self.token = token_of(hub) or False  # given None, the library would look for one itself
        self.sizes: dict[str, int] = json.loads(self.answer("", self._list))

    def _list(self) -> bytes:
        """The library's own listing retries, which holds a start up where no hub can be reached."""
        from huggingface_hub import constants, get_session

        endpoint = self.hub.endpoint or constants.ENDPOINT
        revision = quote(self.hub_id.revision or "main", safe="")
        url: str | None = f"{endpoint}/api/models/{self.hub_id.repo}/tree/{revision}?recursive=true"
        items = []
        while url:
            page = get_session().get(url, headers=self._headers(), follow_redirects=True)
            items += page.raise_for_status().json()
            url = page.links.get("next", {}).get("url")
        sizes = {item["path"]: item["size"] for item in items if item["type"] == "file"}
        return json.dumps(sizes).encode()

    def _headers(self) -> dict[str, str]:
        from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

        return build_hf_headers(token=self.token)

    def answer(self, question: str, ask: Callable[[], bytes]) -> bytes:
        """Kept on disk, as each reading runs in a child of its own."""
        if self.hub.kept is None:
            return ask()
        import hashlib

        key = f"{self.hub_id.repo}@{self.hub_id.revision}/{question}"
        path = Path(self.hub.kept, hashlib.sha256(key.encode()).hexdigest())
        if not path.exists():
            path.with_suffix(".part").write_bytes(ask())
            path.with_suffix(".part").rename(path)
        return path.read_bytes()

    def names(self) -> list[str]:
        return sorted(self.sizes)

    def path(self, name: str) -> str:
        return f"{self.hub_id.repo}/{name}"

    def size(self, name: str) -> int | None:
        return self.sizes.get(name)

    def open(self, name: str) -> BinaryIO:
        return io.BufferedReader(_Ranges(self, name), READ_AHEAD)

    def fetch(self, name: str, start: int, end: int) -> Iterator[bytes]:
        from huggingface_hub import get_session, hf_hub_url

        url = hf_hub_url(
            self.hub_id.repo, name, revision=self.hub_id.revision, endpoint=self.hub.endpoint
        )
        headers = self._headers() | {"Range": f"bytes={start}-{end - 1}"}
        with get_session().stream("GET", url, headers=headers, follow_redirects=True) as response:
            if response.status_code not in (200, 206):
                cause = f"the hub answered {response.status_code} for {self.path(name)}"
                raise Unsized(cause, denied(self.hub_id, self.hub, response.status_code))
            # A mirror may ignore the range; the stream is dropped as soon as we have our part.
            at = start if response.status_code == 206 else 0
            for chunk in response.iter_bytes():
                yield chunk[max(0, start - at) : end - at]
                if (at := at + len(chunk)) >= end:
                    return


class _Ranges(io.RawIOBase):
    def __init__(self, files: RemoteFiles, name: str) -> None:
        self.files, self.name, self.at = files, name, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.at = offset + (0, self.at, self.files.sizes[self.name])[whence]
        return self.at

    def readinto(self, buffer: Any) -> int:
        end = min(self.at + len(buffer), self.files.sizes[self.name])
        if end <= self.at:
            return 0
        chunks = self.files.fetch(self.name, self.at, end)
        data = self.files.answer(f"{self.name}:{self.at}-{end}", lambda: b"".join(chunks))
        buffer[: len(data)] = data
        self.at += len(data)
        return len(data)
