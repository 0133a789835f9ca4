"""Read the weights while vLLM imports itself, when the disk would be idle."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from entrypoint.changes import Chore, Fix, SetEnv
from entrypoint.engines.vllm import traits
from entrypoint.engines.vllm.chores import read_ahead
from entrypoint.engines.vllm.cpu.memory import stated_kv
from entrypoint.engines.vllm.derived import on_cpu
from entrypoint.engines.vllm.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.start.room import spare_before_loading
from entrypoint.engines.vllm.topology import topology_of
from entrypoint.plan import Finding, info
from entrypoint.units import MIB, human

WORTH_A_PROCESS = 128 * MIB  # a second, on the slowest usual cloud disk
# The other loaders read around the page cache, or only a part of each file.
THROUGH_PAGE_CACHE = ("auto", "hf", "safetensors", "mistral", "pt")


def read_weights_ahead(draft: VllmDraft) -> Iterator[Finding]:
    model, identity, settings = draft.model, draft.machine.identity, draft.request.settings
    if model is None or not model.weight_paths or identity.pid_one is None:
        return
    size = min(model.file_bytes, spare_before_loading(draft))
    if size < WORTH_A_PROCESS or not _loads_all_of_them(draft) or _counts_page_cache(draft):
        return
    if identity.pid_one and not (settings.init or settings.watch):
        message = "the weights are not read ahead: as PID 1, vLLM would never reap the reader"
        fix = Fix("to read them while vLLM imports itself, set ", SetEnv("PREFLIGHT_WATCH", "1"))
        yield info("start.read-ahead", message, fix)
        return
    chore = Chore("read the weights ahead", partial(read_ahead.begin, model.weight_paths, size))
    message = f"{human(size)} of the weights are read while vLLM imports itself"
    yield replace(info("start.read-ahead", message, bytes=size), changes=(chore,))


def _loads_all_of_them(draft: VllmDraft) -> bool:
    args, topology = draft.args, topology_of(draft)
    is_usual = (args.text("--load-format") or "auto").lower() in THROUGH_PAGE_CACHE
    is_partial = topology.several_nodes or topology.ray or args.switch("--mm-encoder-only")
    return is_usual and not is_partial


def _counts_page_cache(draft: VllmDraft) -> bool:
    """Whether vLLM may check for free memory before it loads, and take our pages as used."""
    if not on_cpu(draft):
        gpus = draft.machine.gpus
        return not gpus or any(gpu.unified for gpu in gpus)
    release = release_of(draft)
    takes_a_fraction = stated_kv(draft) is None and not release.has(traits.CPU_KV_FLAGS).no
    return takes_a_fraction or not release.checked.yes
