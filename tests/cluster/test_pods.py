"""Starts, failures and stops under a real kubelet, on cgroup v2, under `restricted`."""

import re

import pytest
import yaml

from entrypoint.util.units import MIB, parse_size
from lab.cluster.processes import wait_for
from lab.deploy import DEPLOY, injected
from support.cluster import ARGS, LIMIT_MIB, PATIENCE_SECONDS, deployment, one_pod, resources

pytestmark = pytest.mark.cluster

WHOLE_CONTEXT = 131072


def assert_serves_sized(workloads, restarts=0):
    workloads.ready(restarts)
    answer = workloads.ask("/v1/completions", {"prompt": "a", "max_tokens": 2, "ignore_eos": True})
    assert answer["usage"]["completion_tokens"] == 2
    assert workloads.ask("/props")["default_generation_settings"]["n_ctx"] < WHOLE_CONTEXT
    assert "[preflight] " in workloads.log()


def test_the_shipped_deployment_becomes_ready_and_answers(workloads):
    workloads.create(deployment())
    assert_serves_sized(workloads)
    assert f"kubernetes: 1 CPU, quota 2; memory limit {LIMIT_MIB} MiB" in workloads.log()


SCRIPT = {"command": ["sh", "-c", f"exec llama-server {' '.join(ARGS)}"], "args": []}


@pytest.mark.parametrize(
    ("example", "changed"),
    [("no-command", {}), ("command", {}), ("command", SCRIPT)],
    ids=["no-command", "command", "script"],
)
def test_an_unmodified_image_serves_once_injected(workloads, tmp_path, example, changed):
    workload = yaml.safe_load((DEPLOY / f"inject-examples/{example}.yaml").read_text())
    workload["spec"]["template"]["spec"]["containers"][0] |= {"resources": resources()} | changed
    (workload,) = injected([workload], tmp_path)
    workloads.create(workload)
    assert_serves_sized(workloads)


def test_a_refusal_shows_in_the_status(workloads):
    workloads.create(one_pod(deployment("--ctx-size", str(WHOLE_CONTEXT))))
    ending = workloads.ended()
    assert ending["exitCode"] == 78
    assert re.match(r"\[preflight\] ERROR memory.kv-cache: .*Fix: .*--ctx-size", ending["message"])


def test_a_crashs_diagnosis_shows_in_the_status(workloads):
    workloads.create(one_pod(deployment("--chat-template", "{% if %}{{ messages }}")))
    ending = workloads.ended()
    assert (ending["exitCode"], ending["reason"]) == (1, "Error")
    assert re.match(r"\[preflight\] ERROR crash.chat-template: .*Fix: ", ending["message"])


def test_an_oom_kills_note_shows_in_the_status(workloads):
    """Left as asked, the engine takes its whole context. The kernel kills the watcher too."""
    observed = deployment("--ctx-size", str(WHOLE_CONTEXT), variables={"PREFLIGHT_MODE": "observe"})
    workloads.create(one_pod(observed))
    ending = workloads.ended()
    assert (ending["exitCode"], ending["reason"]) == (137, "OOMKilled")
    figures = r"(\d+) MiB planned, (\d+) MiB held .* a limit of (\d+) MiB"
    planned, held, limit = map(int, re.search(figures, ending["message"]).groups())
    assert planned > limit == LIMIT_MIB >= held > LIMIT_MIB / 4


def test_a_stop_during_loading_does_not_wait_for_the_kill(workloads):
    grace = 120
    slow = one_pod(deployment(resources=resources(cpu="300m")), terminationGracePeriodSeconds=grace)
    slow["metadata"]["finalizers"] = ["example.com/keep"]  # so that its status stays to be read
    workloads.create(slow)
    workloads.running()
    wait_for("the engine", lambda: "] exec" in workloads.log(), PATIENCE_SECONDS)
    workloads.kubectl("delete", "pod", "chat", "--wait=false")
    ending = workloads.ended()
    # A server that had loaded would exit 0, and one that lost the signal 137.
    assert ending["exitCode"] == 143


def test_leftovers_in_shm_cause_no_crash_loop(workloads):
    first_start = "head -c 250M /dev/zero > /dev/shm/left; exit 1"
    script = f'[ -e /dev/shm/left ] || {{ {first_start}; }}; exec llm-entrypoint "$@"'
    littering = deployment(command=["sh", "-c", script, "-"], resources=resources(memory=512))
    workloads.create(one_pod(littering, restartPolicy="Always"))
    assert_serves_sized(workloads, restarts=1)
    assert "250 MiB that another container left" in workloads.log()


def cgroup_of(workloads):
    """The container's folder, as the node sees it."""
    identity = workloads.running()["containerID"].rpartition("/")[2]
    return workloads.node.run(f"ls -d /sys/fs/cgroup/kubepods/*/*/{identity}").strip()


def snapshot(workloads):
    return yaml.safe_load(workloads.kubectl("exec", "chat", "--", "llm-entrypoint", "snapshot"))


@pytest.mark.parametrize("level", ["container", "pod"])
def test_the_limits_that_we_read_are_the_kernels(workloads, level):
    limits = resources(memory=700, cpu="1500m")
    idle = deployment(command=["sleep"], resources=limits if level == "container" else {})
    pod = one_pod(idle, terminationGracePeriodSeconds=1)
    pod["spec"] |= {"resources": limits} if level == "pod" else {}
    (server,) = pod["spec"]["containers"]
    server |= {"args": ["infinity"], "livenessProbe": None, "readinessProbe": None}
    workloads.create(pod)
    folder = cgroup_of(workloads)
    # What the kubelet's MemoryQoS, and CRI-O's limit on PIDs, would set.
    workloads.node.run(f"cd {folder}; echo 600M > memory.high; echo 321 > pids.max")
    workloads.kubectl("exec", "chat", "--", "sh", "-c", "head -c 100M /dev/zero > /dev/shm/held")
    files = "memory.max memory.high cpu.max pids.max"
    limit, high, quota, period, pids = map(
        int, workloads.node.run(f"cd {folder}; cat {files}").split()
    )
    shared = int(workloads.node.run(f"grep -w shmem {folder}/memory.stat").split()[1])
    seen = snapshot(workloads)
    memory = {key: parse_size(str(size)) for key, size in seen["memory"].items()}
    assert (limit, quota / period) == (700 * MIB, 1.5)
    assert (memory["limit"], memory["high"]) == (limit, high)
    assert (seen["cpu"]["limit"], seen["cpu"]["max_threads"]) == (quota / period, pids)
    assert memory["used"] == pytest.approx(shared, abs=16 * MIB)
