"""An OOM kill is told which setting makes up most of the launcher's plan."""

import pytest

from entrypoint.commands.diagnose.memory_plan import advice_for
from entrypoint.core import report
from entrypoint.core.plan import MemoryUse
from entrypoint.util.units import GIB, MIB
from support.diagnosing import cause_of, text_of

EXEC = "[preflight] exec: llama-server -m m.gguf\n"
OOM = "[preflight] ERROR crash.out-of-memory: the engine died of signal 9: no memory. Fix: add it\n"


def plan(weights, kv, overheads):
    use = MemoryUse("host", weights, kv, overheads, 4096, GIB)
    return f"{report.finding_as_text(use.finding)}\n"


CACHED = plan(200 * MIB, 100 * MIB, {"process": 100 * MIB, "prompt cache": 4 * GIB}) + EXEC


@pytest.mark.parametrize("end", [OOM, "Killed\n"])
def test_a_kill_names_the_flag(end):
    fix = str(cause_of(CACHED + end).fix)
    assert "lower `--cache-ram` (prompt cache: 4.00 GiB, 91% of the plan)" in fix
    assert fix.startswith("if ") == (end != OOM)


def test_a_kill_that_left_no_line_names_the_flag_too():
    assert "If it was, lower `--cache-ram`" in text_of(CACHED)


def test_a_kill_is_told_the_plan_of_its_own_start():
    later = plan(GIB, 9 * GIB, {"process": MIB}) + EXEC
    assert "--cache-ram" in str(cause_of(CACHED + OOM + later).fix)
    unsized = f"[preflight] machine: 2 CPUs\n{EXEC}"
    assert str(cause_of(CACHED + unsized + OOM).fix) == "add it"


def test_each_engine_has_its_own_flags():
    assert "--ctx-size" in advice_for(plan(GIB, 9 * GIB, {"process": MIB}))
    assert "--kv-cache-memory-bytes" in advice_for(plan(GIB, 9 * GIB, {"processes": MIB}))


def test_parts_are_named_until_they_make_up_half():
    advice = advice_for(plan(4 * GIB, 3 * GIB, {"process": MIB, "prompt cache": 2 * GIB}))
    assert ("quantisation" in advice, "--ctx-size" in advice) == (True, True)
    assert "--cache-ram" not in advice
    assert advice_for("host: weights 0 KiB") is None
