"""Diagnose a log that is given as text."""

from pathlib import Path

from entrypoint.commands.diagnose.diagnosis import diagnose

LOGS = Path(__file__).parents[1] / "diagnosis/logs"


def log_of(name):
    return (LOGS / f"{name}.log").read_text()


def findings_of(log):
    return diagnose([log.encode()]).findings


def cause_of(log):
    (finding,) = findings_of(log)
    return finding
