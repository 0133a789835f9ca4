"""The watcher's lines give the stages, the bytes and the time that is still needed."""

from entrypoint.commands.watch.progress.activity import Totals
from entrypoint.commands.watch.progress.expected import Expected
from entrypoint.commands.watch.progress.timeline import Timeline
from entrypoint.util.units import GIB

EXPECTED = Expected(**dict.fromkeys(Expected._fields))._replace(
    began=0,
    advice={"importing": "prepare", "loading": "hurry"},
    usual_seconds=90,
    model_bytes=4 * GIB,
)


def quarter_loaded():
    timeline = Timeline(EXPECTED, 1)
    timeline.enter("loading", 10)
    timeline.count(Totals(from_storage=GIB), 30)
    return timeline


def test_a_stop_while_advancing_says_how_much_time_was_missing():
    line = quarter_loaded().stopped_line(30, quiet_seconds=1, is_advancing=True)
    assert (
        "loading for 20 s, 30 s into the start: 1.00 GiB of 4.00 GiB, at 51.2 MiB/s" in line.message
    )
    assert f"too short by about {3 * 20 + 90} s" in line.fix


def test_a_stop_after_a_quiet_time_does_not_blame_the_probe():
    line = quarter_loaded().stopped_line(90, quiet_seconds=60, is_advancing=False)
    assert ("no progress for 60 s" in line.message, "too short" in line.fix) == (True, False)


def test_the_ready_line_advises_on_the_longest_stage():
    line = quarter_loaded().ready_line(30)
    assert line.message.endswith("30.0 s: preflight 1.0 s, importing 9.0 s, loading 20.0 s")
    assert line.fix == "to spend less time loading, hurry"
