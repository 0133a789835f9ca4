"""Change vLLM in the few places where a start would need a card, other ranks or a port.

Each such place is a seam. If one of them is not found, nothing is rehearsed.
"""

import argparse
import contextlib
import functools
import multiprocessing.process
import pkgutil
from importlib import import_module
from typing import Any, NoReturn
from unittest.mock import MagicMock

import torch

from . import confinement, failure, launcher

REQUIRED = (
    "vllm.entrypoints.cli.main:main",
    "vllm.engine.arg_utils:EngineArgs.create_engine_config",
    "vllm.v1.engine.core_client:EngineCoreClient.make_async_mp_client",
    "vllm.v1.engine.core:EngineCore",
    "vllm.v1.executor.uniproc_executor:UniProcExecutor._init_executor",
    "vllm.v1.executor.uniproc_executor:UniProcExecutor._distributed_args",
    "vllm.v1.executor.uniproc_executor:UniProcExecutor.determine_available_memory",
    "vllm.v1.executor.uniproc_executor:UniProcExecutor.initialize_from_config",
    "vllm.model_executor.model_loader:get_model_loader",
    "vllm.model_executor.model_loader.base_loader:process_weights_after_loading",
    "vllm.distributed.parallel_state:in_the_same_node_as",
    "vllm.distributed.parallel_state:GroupCoordinator",
    "uvicorn:Server.serve",
)


def missing() -> list[str]:
    """Import what holds the seams, and return the names of those that this vLLM lacks."""
    absent = []
    for name in REQUIRED:
        try:
            pkgutil.resolve_name(name)
        except AttributeError:
            absent.append(name)
        except ModuleNotFoundError as error:
            if not name.startswith(error.name or ""):
                raise
            absent.append(name)
    return absent


def install() -> None:
    _keep_the_parsers_words()
    _mark_config_stage()
    _leave_out_communicators()
    _stay_in_one_process()
    _keep_one_tokenizer()


def _keep_the_parsers_words() -> None:
    @failure.transparent
    def exit_with(parser: Any, status: int = 0, message: str | None = None) -> NoReturn:
        if not status:
            failure.doubt("vLLM printed what was asked for, and started no server")
        raise SystemExit((message or "").strip() or status)

    parsers: Any = argparse.ArgumentParser
    parsers.exit = exit_with


def _mark_config_stage() -> None:
    arguments = pkgutil.resolve_name("vllm.engine.arg_utils:EngineArgs")
    create = arguments.create_engine_config

    @functools.wraps(create)
    def create_in_stage(*args: Any, **settings: Any) -> Any:
        launcher.enter("config")
        config = create(*args, **settings)
        launcher.enter("tokenizer")
        return config

    arguments.create_engine_config = create_in_stage


def _leave_out_communicators() -> None:
    state: Any = import_module("vllm.distributed.parallel_state")
    make_group = state.GroupCoordinator.__init__

    def make_lone_group(group: Any, *args: Any, **settings: Any) -> None:
        alone = {"use_device_communicator": False, "use_message_queue_broadcaster": False}
        make_group(group, *args, **settings | alone)
        if group.world_size > 1:
            group.device_communicator = MagicMock()

    def all_are_here(group: Any, *args: Any, **settings: Any) -> list[bool]:
        return [True] * int(torch.distributed.get_world_size(group))

    state.GroupCoordinator.__init__ = make_lone_group
    state.in_the_same_node_as = all_are_here


def _stay_in_one_process() -> None:
    # vLLM inspects a model's class in a new interpreter, which would not see the pretended card.
    registry: Any = import_module("vllm.model_executor.models.registry")
    registry._run_in_subprocess = lambda inspect: inspect()
    # If vLLM starts a process all the same, it has gone round a seam.
    processes: Any = multiprocessing.process.BaseProcess
    processes.start = lambda process: confinement.forbid(f"start the process {process.name}")


def _keep_one_tokenizer() -> None:
    """Leave out the copies that vLLM makes for its threads, which take a third of a rehearsal."""
    with contextlib.suppress(ImportError):
        renderers = import_module("vllm.renderers.base")
        vars(renderers)["maybe_make_thread_pool"] = lambda tokenizer, *args, **settings: tokenizer
