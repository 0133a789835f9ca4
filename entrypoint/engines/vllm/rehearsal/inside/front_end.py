"""Connect vLLM's API server to the rehearsed engine core, and end where it would listen."""

import asyncio
import contextlib
import json
import os
import traceback
from collections.abc import Callable
from typing import Any, NoReturn
from unittest.mock import MagicMock

import uvicorn
from vllm.entrypoints.cli import serve
from vllm.v1.engine.core_client import EngineCoreClient

from . import executor, failure, launcher

# `vllm serve` calls these to start several processes. One API server is rehearsed in their place.
OTHER_LAYOUTS = ("run_multi_api_server", "run_headless", "run_dp_supervisor")
CHAT = {"messages": [{"role": "user", "content": "Hello"}]}
CHAT_SECONDS = 20


class CoreClient(MagicMock):
    """This answers the API server's few real questions from the core, and ignores its commands."""

    def _get_child_mock(self, **settings: Any) -> MagicMock:
        return MagicMock(**settings)

    def __getattr__(self, name: str) -> Any:
        return _do_nothing if name.endswith("_async") else super().__getattr__(name)

    async def get_output_async(self) -> None:
        await asyncio.Event().wait()

    async def get_supported_tasks_async(self) -> Any:
        return self.core.get_supported_tasks()

    async def add_lora_async(self, *args: Any, **settings: Any) -> Any:
        launcher.enter("adapters")
        with failure.reported():  # The API server would keep only the error's text.
            loaded = self.core.add_lora(*args, **settings)
        launcher.enter("frontend")
        return loaded


async def _do_nothing(*args: Any, **settings: Any) -> None:
    pass


def install(start: dict[str, Any]) -> None:
    def make_client(vllm_config: Any, *args: Any, **settings: Any) -> CoreClient:
        client = CoreClient(engine_ranks_managed=[0])
        client.resources.engine_dead = False
        client.core = executor.build_core(vllm_config, start)
        launcher.enter("frontend")
        return client

    EngineCoreClient.make_async_mp_client = staticmethod(make_client)
    uvicorn.Server.serve = _instead_of_serving
    for name in OTHER_LAYOUTS:
        setattr(serve, name, _one_server_for(name))


def _one_server_for(layout: str) -> Callable[[Any], None]:
    def run(args: Any) -> None:
        if layout != "run_multi_api_server":
            failure.doubt("this start has no API server of its own, and one was rehearsed")
        if os.environ.get("VLLM_USE_RUST_FRONTEND") == "1":
            launcher.tell("untried", "the Rust front end, in whose place the Python one ran")
            reason = "the Python front end failed, and a real start would use the Rust one"
            failure.doubt(reason, ("tokenizer", "frontend"))
        args.api_server_count, args.headless = None, False
        serve.uvloop.run(serve.run_server(args))

    return run


async def _instead_of_serving(server: Any, *args: Any, **settings: Any) -> NoReturn:
    if launcher.stage() != "frontend":
        launcher.end("unsure", "vLLM reached its server without building the model")
    launcher.enter("template")
    try:
        await asyncio.wait_for(_render_a_chat(server.config.app), CHAT_SECONDS)
    except Exception:
        traceback.print_exc()
        launcher.tell("untried", "the chat template")
    launcher.end("passed")


async def _render_a_chat(app: Any) -> None:
    """Ask the API server's own route to tokenize a chat, and report an answer that rejects it."""
    engine = app.state.engine_client
    if (
        engine.model_config.skip_tokenizer_init
        or "generate" not in await engine.get_supported_tasks()
    ):
        return
    requests: asyncio.Queue[Any] = asyncio.Queue()
    requests.put_nowait({"type": "http.request", "body": json.dumps(CHAT).encode()})
    reply: dict[str, Any] = {}

    async def keep(message: dict[str, Any]) -> None:
        reply.update(message)

    scope = {"type": "http", "method": "POST", "path": "/tokenize", "query_string": b""}
    key, *_ = app.state.args.api_key or [os.environ.get("VLLM_API_KEY")]
    headers = [(b"content-type", b"application/json"), (b"authorization", f"Bearer {key}".encode())]
    with contextlib.suppress(Exception):  # The app raises an error again after it has answered.
        await app({**scope, "headers": headers}, requests.get, keep)
    if reply["status"] == 400:
        launcher.tell("chat", json.loads(reply["body"])["error"]["message"])
    elif reply["status"] != 200:
        raise ConnectionError(f"the server answered {reply['status']}")
