"""Our note in the termination log never displaces the engine's own message."""

import pytest

from entrypoint.commands.watch.termination_log import KEPT_BYTES, TerminationNote


@pytest.mark.parametrize("mode", ["w", "a"])
def test_the_engines_message_stays_first(tmp_path, mode):
    (log := tmp_path / "log").touch()
    note = TerminationNote(str(log))
    note.replace("first\n")
    with log.open(mode) as file:
        file.write("The engine says why.")
    note.replace("second\n")
    assert log.read_text() == "The engine says why.\nsecond\n"
    note.replace("")
    assert log.read_text() == "The engine says why."


def test_a_long_note_is_cut_between_characters(tmp_path):
    (log := tmp_path / "log").write_text("12\n")
    TerminationNote(str(log)).replace("é" * KEPT_BYTES)
    assert log.read_text() == "12\n" + "é" * ((KEPT_BYTES - 3) // 2)
