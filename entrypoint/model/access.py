"""Read a model under a deadline, wherever it is."""

from collections.abc import Callable
from typing import TypeVar

from entrypoint.core.finding import Refusal
from entrypoint.model.facts import Unsized
from entrypoint.model.files import ModelFiles
from entrypoint.model.hub import Hub, RemoteFiles, cached_files, denied, token_of
from entrypoint.model.search import HubId
from entrypoint.util.deadline import within
from entrypoint.util.masking import mask

T = TypeVar("T")

LOCAL_SECONDS = 30  # 200 shards on cold network storage
HUB_SECONDS = 8
PATIENT_HUB_SECONDS = 120  # for `check`, where no start waits
LONGEST_CAUSE = 160


class Stalled(Unsized):
    """Storage missed its deadline."""


class Unreachable(Unsized):
    """The hub gave no listing or file."""


def read_local(read: Callable[[], T]) -> T:
    try:
        return within(LOCAL_SECONDS, read)
    except TimeoutError as slow:
        raise Stalled(f"its storage gave {slow}") from None
    except BlockingIOError:  # no room for a child under the limit on processes
        return read()


def read_from_hub(hub_id: HubId, hub: Hub, read: Callable[[ModelFiles], T]) -> T:
    """Never refuses: the engine downloads what the cache lacks, and may get further than we do."""

    def cache_then_hub() -> T:
        if cached := cached_files(hub_id, hub):
            try:
                return read(cached)
            except (Refusal, Unsized):
                if hub.offline:
                    raise
        try:
            return read(RemoteFiles(hub_id, hub))
        except (Refusal, Unsized):
            raise
        except Exception as failure:  # offline, gated or unknown: the library has many errors
            cause = _without_secrets(failure, hub)
            raise _not_read(hub_id, cause, denied(hub_id, hub, _status(failure))) from None

    try:
        return within(PATIENT_HUB_SECONDS if hub.kept else HUB_SECONDS, cache_then_hub)
    except Unsized:
        raise
    except Refusal as refusal:
        raise Unsized(refusal.finding.message) from None
    except Exception as failure:  # too slow, or the cache could not be read
        raise _not_read(hub_id, str(failure)) from None


def _not_read(hub_id: HubId, cause: str, fix: str | None = None) -> Unsized:
    return Unreachable(f"{hub_id.repo} could not be read from the hub: {cause}", fix)


def _status(failure: Exception) -> int | None:
    return getattr(getattr(failure, "response", None), "status_code", None)


def _without_secrets(failure: Exception, hub: Hub) -> str:
    """Masked before it is cut, as half a secret would not be recognised later."""
    kind = type(failure).__name__
    if "@" in (hub.endpoint or ""):  # a URL parser's errors quote pieces of the password
        status = _status(failure)
        return f"it answered {status}" if status else kind
    text = mask(str(failure), (token_of(hub) or "").split())
    return text.strip().partition("\n")[0][:LONGEST_CAUSE] or kind
