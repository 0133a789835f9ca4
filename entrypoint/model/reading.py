"""Read a model under a deadline, wherever it is."""

from collections.abc import Callable
from typing import TypeVar

from entrypoint.deadline import within
from entrypoint.model.facts import Unsized
from entrypoint.model.files import Files
from entrypoint.model.hub import Hub, RemoteFiles, cached_files
from entrypoint.model.search import HubId
from entrypoint.plan import Refusal

T = TypeVar("T")

LOCAL_SECONDS = 30  # 200 shards on cold network storage
HUB_SECONDS = 8


def read_local(read: Callable[[], T]) -> T:
    try:
        return within(LOCAL_SECONDS, read)
    except TimeoutError as slow:
        raise Unsized(f"its storage gave {slow}") from None


def read_from_hub(hub_id: HubId, hub: Hub, read: Callable[[Files], T]) -> T:
    """Never refuses: the engine downloads what the cache lacks, and may get further than we do."""

    def cache_then_hub() -> T:
        if cached := cached_files(hub_id, hub):
            try:
                return read(cached)
            except (Refusal, Unsized):
                if hub.offline:
                    raise
        return read(RemoteFiles(hub_id, hub))

    try:
        return within(HUB_SECONDS, cache_then_hub)
    except Unsized:
        raise
    except Refusal as refusal:
        raise Unsized(refusal.finding.message) from None
    except Exception as failure:  # offline, gated, slow or unknown: the library has many errors
        cause = str(failure).strip().partition("\n")[0][:160] or type(failure).__name__
        raise Unsized(f"{hub_id.repo} could not be read from the hub: {cause}") from None
