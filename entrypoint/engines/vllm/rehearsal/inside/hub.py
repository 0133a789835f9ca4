"""Have the launcher provide each hub repository that vLLM looks for.

The hub's library is offline here, and finds in its cache what the launcher has put there. The
token therefore never reaches this process.
"""

import functools
import inspect
import os
import re
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from . import confinement, failure, launcher

LOOKUPS = (
    ("huggingface_hub.file_download", "hf_hub_download"),
    ("huggingface_hub.file_download", "try_to_load_from_cache"),
    ("huggingface_hub._snapshot_download", "snapshot_download"),
)
HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")

_not_fetched: set[str] = set()


def pretend() -> None:
    """Wrap the library's lookups. This must happen before other modules import them by name."""
    for module_name, name in LOOKUPS:
        module = import_module(module_name)
        setattr(module, name, _after_fetching(getattr(module, name)))
    sys.addaudithook(_guard_placeholders)


def _after_fetching(look_up: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(look_up)
    def wrapper(*args: Any, **settings: Any) -> Any:
        call = inspect.signature(look_up).bind_partial(*args)
        named = call.arguments | settings | {"cache_dir": os.environ["HF_HUB_CACHE"]}
        # vLLM also looks up local folders as if they were repositories.
        if HUB_ID.fullmatch(repo := str(named["repo_id"])) and not os.path.exists(repo):
            _fetch(repo, str(named.get("revision") or "main"))
        return look_up(**named)

    return wrapper


@functools.cache
def _fetch(repo: str, revision: str) -> None:
    answer = launcher.ask("fetch", [repo, revision])
    _not_fetched.update(answer["placeholders"])
    if answer["problem"]:
        failure.doubt(answer["problem"])


def _guard_placeholders(event: str, args: tuple[Any, ...]) -> None:
    if event == "open" and _not_fetched and str(args[0]) in _not_fetched:
        confinement.forbid(f"download {os.path.basename(args[0])}")
