"""Preload tcmalloc, which holds 150 MiB less than glibc's allocator under vLLM's traffic."""

import re
from collections.abc import Iterator
from dataclasses import replace

from entrypoint.core import codes
from entrypoint.core.certainty import fact
from entrypoint.core.edits import SetEnv
from entrypoint.core.finding import Finding, change, info
from entrypoint.planning.draft import AnyDraft

_ALLOCATOR = re.compile(r"tcmalloc|jemalloc|mimalloc|libasan")


def preloaded_allocator(draft: AnyDraft) -> str | None:
    """Return the allocator that LD_PRELOAD already names, or None if it names none."""
    libraries = re.split(r"[:\s]+", draft.env.get("LD_PRELOAD", ""))
    return next((library for library in libraries if _ALLOCATOR.search(library)), None)


def preload_tcmalloc(draft: AnyDraft) -> Iterator[Finding]:
    path = draft.machine.tcmalloc
    if allocator := preloaded_allocator(draft):
        yield info(codes.TCMALLOC, f"{allocator} is already preloaded")
    elif path:
        preload = ":".join(filter(None, (path, draft.env.get("LD_PRELOAD"))))
        added = change(
            codes.TCMALLOC, f"{path} is preloaded, as vLLM advises", SetEnv("LD_PRELOAD", preload)
        )
        yield replace(
            added,
            rests_on=fact("the library exists, and the user's own libraries stay in LD_PRELOAD"),
        )
