"""The status port answers probes, whatever its other clients do, and tells no secret."""

import contextlib
import socket
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from entrypoint import __version__
from entrypoint.commands.watch.status.port import MOST_CLIENTS
from lab.server import free_port, request
from support.stalls import livez
from support.watching import IDLE, ended, eventually, watched


def on(port):
    return {"PREFLIGHT_STATUS_PORT": f"127.0.0.1:{port}"}


def test_the_pages_give_the_state_and_no_argument(tmp_path):
    port = free_port()
    args = ("-m", "/private/model.gguf", "--api-key", "sk-0123456789")
    with watched(tmp_path, f"echo loading model; {IDLE}", *args, env=on(port)) as process:
        process.stdout.readline()
        eventually(lambda: request(port, "/status")[1]["stage"] == "loading")
        state = request(port, "/status")[1]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{port}/metrics", timeout=30) as response:
            metrics = response.read().decode()
    assert (state["verdict"], state["versions"]["launcher"]) == ("starting", __version__)
    assert list(state["stages"]) == ["preflight", "importing", "loading"]
    families = {each.name: each.samples for each in text_string_to_metric_families(metrics)}
    assert [each.labels for each in families["llm_entrypoint_stage"]] == [{"stage": "loading"}]
    assert not any(word in f"{state}{metrics}" for word in ("private", "sk-0", "--"))


def test_bad_clients_hold_up_neither_a_probe_nor_the_output_nor_a_stop(tmp_path):
    port = free_port()
    script = f"trap 'seq 50000; exit 4' TERM; echo up; {IDLE}"
    sent = (b"", b"GET /livez HT", b"\xff" * 100_000, b"\r\n\r\n", b"POST /livez HTTP/1.1\r\n\r\n")
    with watched(tmp_path, script, env=on(port)) as process, contextlib.ExitStack() as clients:
        process.stdout.readline()
        for data in (*sent, *[b"G"] * MOST_CLIENTS):
            client = clients.enter_context(socket.create_connection(("127.0.0.1", port), 30))
            with contextlib.suppress(ConnectionError):
                client.sendall(data)
        assert livez(port) == 200
        process.terminate()
        assert (len(process.stdout.read().split()), process.wait(30)) == (50_000, 4)


@pytest.mark.parametrize("obstacle", ["taken", "the engine's", "no watcher"])
def test_a_port_that_cannot_be_had_does_not_stop_the_start(tmp_path, obstacle):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1] if obstacle == "taken" else free_port()
        env = on(port) | {"PREFLIGHT_WATCH": str(int(obstacle != "no watcher"))}
        args = ("--port", port) if obstacle == "the engine's" else ()
        status, out, err = ended(tmp_path, "ls -l /proc/$$/fd /proc/$PPID/fd", *args, env=env)
    assert (status, b"WARNING watch.status-port" in err) == (0, True)
    assert obstacle == "no watcher" or b"socket:" not in out.replace(b" 0 -> socket:", b"")
