"""The shipped probe lets a slow start live, and has a hung one restarted with its cause."""

import re

import pytest

from support.cluster import deployment, one_pod, resources

pytestmark = pytest.mark.cluster

# This serves the 16 MiB model on the pod's loopback in about 170 s, or stops after some pieces.
SLOW_SERVER = """
import http.server, sys, time
model = open("/mnt/models/chat.gguf", "rb").read()
class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Content-Length", len(model))
        self.end_headers()
    def do_GET(self):
        self.do_HEAD()
        for count, start in enumerate(range(0, len(model), 100_000)):
            self.wfile.write(model[start : start + 100_000])
            time.sleep(1200 if count == int(sys.argv[1]) else 1)
http.server.ThreadingHTTPServer(("127.0.0.1", 9000), Handler).serve_forever()
"""
DOWNLOAD = ["-m", "/tmp/chat.gguf", "--model-url", "http://127.0.0.1:9000/chat.gguf"]


def downloading(stops_at=-1, **container):
    args = [*DOWNLOAD, "--ctx-size", "512", "--port", "8000"]
    workload = deployment(variables={"PREFLIGHT_STALL": "30"}, args=args, **container)
    pod = one_pod(workload, restartPolicy="Always", terminationGracePeriodSeconds=10)
    (server,) = pod["spec"]["containers"]
    sidecar = {name: server[name] for name in ("image", "securityContext", "volumeMounts")}
    sidecar["command"] = ["/opt/llm-entrypoint/libexec/python", "-c", SLOW_SERVER, str(stops_at)]
    sidecar |= {"name": "hub", "restartPolicy": "Always", "resources": resources()}
    listening = ["sh", "-c", "grep -q ':2328 ' /proc/net/tcp"]  # The port is in hexadecimal.
    sidecar["startupProbe"] = {"exec": {"command": listening}, "timeoutSeconds": 30}
    sidecar["startupProbe"]["failureThreshold"] = 30
    pod["spec"]["initContainers"] = [sidecar]
    return pod


def last_message(workloads):
    status = workloads.status_when("restart", lambda status: status["restartCount"] > 0)
    return status["lastState"]["terminated"]["message"]


def test_a_fixed_probe_kills_a_slow_start_which_says_so(workloads):
    """The probe has the same allowance as the shipped one."""
    probe = {"httpGet": {"path": "/health", "port": 8000}, "failureThreshold": 6}
    workloads.create(downloading(livenessProbe=probe))
    said = r"start.stopped: .* downloading .* still advancing\. .* too short by about \d+ s"
    assert re.search(said, last_message(workloads))


def test_the_same_start_becomes_ready_with_the_shipped_probe(workloads):
    workloads.create(downloading())
    workloads.ready(restarts=0)
    status = workloads.kubectl("exec", "chat", "-c", "server", "--", "llm-entrypoint", "status")
    assert float(re.search(r"downloading +([\d.]+) s", status)[1]) > 120


def test_a_hung_start_is_restarted_with_its_cause(workloads):
    workloads.create(downloading(stops_at=20))
    assert "stopped in a stall" in last_message(workloads)
    described = workloads.kubectl("describe", "pod", "chat")
    assert re.search(r"The download has stopped: .* from 127.0.0.1:9000", described)
