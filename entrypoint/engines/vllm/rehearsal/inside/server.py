"""Import vLLM once, and fork a process for each start that the launcher sends."""

import contextlib
import gc
import os
import pkgutil
import runpy
import sys
import traceback
from collections.abc import Iterator
from importlib import import_module
from typing import Any, NoReturn

from . import confinement, driver, failure, launcher, preload


def main() -> None:
    confinement.die_with_parent()
    setting = launcher.hear()
    card = setting["card"] and driver.PretendedCard(*setting["card"])
    try:
        with _noting_variables() as variables:
            missing = _import_vllm(setting, card)
    except Exception as error:
        traceback.print_exc()
        launcher.end("unsure", f"vLLM could not be imported here: {error!r}")
    if missing:
        launcher.end("unsure", f"this vLLM lacks {', '.join(missing)}, which a rehearsal needs")
    gc.freeze()  # A collection in a child would otherwise copy every page of these objects.
    launcher.tell("ready", sorted(variables))
    while start := launcher.hear():
        sys.stdout.flush()
        if not (child := os.fork()):
            _rehearse(start, card)
        launcher.tell("exited", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


@contextlib.contextmanager
def _noting_variables() -> Iterator[set[str]]:
    """Collect the names of the variables that are read, as their values may stay in effect."""
    names: set[str] = set()
    environment: Any = type(os.environ)
    read = environment.__getitem__

    def read_and_note(variables: Any, name: str) -> Any:
        # A copy of the whole environment reads every variable, and acts on none.
        if sys._getframe(1).f_code.co_name not in ("copy", "__iter__"):
            names.add(os.fsdecode(name))
        return read(variables, name)

    environment.__getitem__ = read_and_note
    try:
        yield names
    finally:
        environment.__getitem__ = read


def _import_vllm(setting: dict[str, Any], card: driver.PretendedCard | None) -> list[str]:
    """Put the pretence in place, import vLLM on top of it, and return the seams that it lacks."""
    gc.disable()
    confinement.confine(setting["folder"])
    failure.watch_logged_errors()
    if card:
        card.capability = card.capability[0], card.capability[1]  # JSON has no tuples.
        driver.pretend(card, setting["libraries"])
    from . import checkpoints, cuda, hub, peers

    hub.pretend()
    # These modules must see torch's real classes, and must not find a card to compile for.
    for name in ("torch._dynamo", "torch.distributed.fsdp"):
        import_module(name)
    if card:
        cuda.pretend(card)
    cuda.pretend_triton(card)
    checkpoints.pretend()
    peers.pretend()
    from . import seams

    if not (missing := seams.missing()):
        preload.preload()
    return missing


def _rehearse(start: dict[str, Any], card: driver.PretendedCard | None) -> NoReturn:
    with failure.reported():
        confinement.die_with_parent()
        _prepare(start, card)
        launcher.enter("arguments")
        if start["module"]:
            runpy.run_module(start["module"], run_name="__main__")
        else:
            pkgutil.resolve_name("vllm.entrypoints.cli.main:main")()
    launcher.end("unsure", "vLLM ended without starting a server")


def _prepare(start: dict[str, Any], card: driver.PretendedCard | None) -> None:
    from . import cuda, front_end, seams, tensors

    for name, value in start["variables"].items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    sys.argv = start["argv"]
    if start["module"]:  # As under `python -m`, the working folder can provide modules.
        sys.path.insert(0, os.getcwd())
    if card:
        card.count = start["count"]
        cuda.pretend_handles_of_any_device()
    failure.forget_errors()
    seams.install()
    front_end.install(start)
    tensors.pretend(has_card=card is not None)
