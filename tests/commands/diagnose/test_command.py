"""`diagnose` reads a file or standard input, and prints text or JSON."""

import json

from support.diagnosing import HEALTHY, LOGS
from support.planning import run


def test_the_command():
    text = run("diagnose", LOGS / "vllm-kv.log")
    assert (text.returncode, text.stdout.startswith("crash.kv-cache: ")) == (0, True)
    assert ("Fix: " in text.stdout, "root cause above" in text.stdout) == (True, False)
    healthy = run("diagnose", "--json", "-", input=HEALTHY)
    assert json.loads(healthy.stdout) == {"schema": 1, "findings": []}
    assert run("diagnose", "a.log", "b.log").returncode == 2
