"""Report why the engine failed. This runs only after it ends, so it may import the launcher."""

import contextlib
import os
import select
import signal
import sys
from dataclasses import dataclass, replace

from entrypoint.commands.diagnose.diagnosis import diagnose
from entrypoint.commands.diagnose.memory_plan import advice_for
from entrypoint.commands.diagnose.signatures import signatures
from entrypoint.commands.diagnose.wording import RootCause
from entrypoint.commands.watch.handover import Handover
from entrypoint.commands.watch.termination_log import TerminationNote
from entrypoint.core import codes, report
from entrypoint.core.certainty import fact
from entrypoint.core.finding import Finding, error, warning
from entrypoint.util.masking import Secrets
from entrypoint.util.units import human

READER_SECONDS = 1  # A stalled reader of the log must not delay the restart for longer than this.
LOWER_EVERYTHING = "lower the context, the caches and the requests served at once"
# A shell prints these messages for a process that a signal killed. Each has a signature.
SHELL_MESSAGES = {
    signal.SIGKILL: "Killed",
    signal.SIGSEGV: "Segmentation fault",
    signal.SIGILL: "Illegal instruction",
    signal.SIGBUS: "Bus error",
}


@dataclass(frozen=True)
class Ending:
    """This describes how the engine ended."""

    code: int  # This is the exit code, or the negative of the signal.
    saw_oom_kill: bool
    peak: int | None  # This is the most memory that the container held, in bytes.
    output: bytes  # This is the end of the engine's output.
    is_mid_line: bool = False  # The output stopped without a line break.

    def __str__(self) -> str:
        if self.code < 0:
            return f"the engine died of signal {-self.code} ({signal.strsignal(-self.code)})"
        return f"the engine exited with status {self.code}"


def announce(ending: Ending, handover: Handover) -> None:
    """Write the cause of a failure, if there was one, to the termination log and the log."""
    try:
        # A server can exit with 0 after its engine has died, as vLLM does.
        if ending.code == 0 and not diagnose([ending.output]).has_crashed:
            return
        finding, secrets = judge(ending, handover)
        # The termination log comes first, because the log's reader may be stalled.
        text = f"{report.finding_as_text(finding, secrets)}\n"
        TerminationNote(handover.termination_log).replace(text)
    # The termination log stays empty, so the kubelet can show the end of the log instead.
    except Exception as failure:
        message = f"{ending}, and the diagnosis failed ({type(failure).__name__})"
        finding = warning(codes.WATCH_FAILED, message, "read the log above")
        secrets = handover.secrets
    if sys.stderr is None or not select.select([], [2], [], READER_SECONDS)[1]:
        return
    if ending.is_mid_line:
        with contextlib.suppress(OSError):
            os.write(2, b"\n")
    report.log([finding], handover.log_format, secrets)


def judge(ending: Ending, handover: Handover) -> tuple[Finding, Secrets]:
    """Return the finding that explains the failure, and the secrets to mask in it."""
    diagnosis = diagnose([ending.output], has_failed=True, secrets=handover.secrets)
    finding = _without_line_number(diagnosis.causes[0]) if diagnosis.causes else None
    was_killed = ending.code == -signal.SIGKILL
    is_explained = finding is not None and not _may_be_oom_kill(finding)
    if ending.saw_oom_kill and (was_killed or not is_explained):
        return _out_of_memory(ending, handover), diagnosis.secrets
    if (finding is None or was_killed) and -ending.code in SHELL_MESSAGES:
        shell_message = SHELL_MESSAGES[signal.Signals(-ending.code)].encode()
        finding = replace(diagnose([shell_message]).findings[0], rests_on=fact("the signal"))
    if finding is None:
        finding = error(
            codes.CRASH_UNKNOWN,
            "the cause is not known, because it logged no error",
            "read the last lines of the log",
            rests_on=fact("the exit status"),
        )
    return replace(finding, message=f"{ending}: {finding.message}"), diagnosis.secrets


def _without_line_number(cause: RootCause) -> Finding:
    """Return the finding without its line number, as the watcher has only the end of the log."""
    if cause.quote is None:
        return cause.finding
    return replace(cause.finding, rests_on=fact(cause.quote.text))


def _may_be_oom_kill(finding: Finding) -> bool:
    """Return whether a log may end this way when the kernel kills one of the engine's processes."""
    declared = {signature.code for signature in signatures() if signature.may_be_oom_kill}
    return finding.code in declared or finding.code == codes.CRASH_UNKNOWN


def _out_of_memory(ending: Ending, handover: Handover) -> Finding:
    figures = {"planned": handover.planned, "peak": ending.peak, "limit": handover.limit}
    known = ", ".join(f"{name} {human(size)}" for name, size in figures.items() if size)
    exhausted = "container" if handover.limit else "host"
    return error(
        codes.CRASH_OUT_OF_MEMORY,
        f"{ending}: the {exhausted} ran out of memory, and the kernel killed a process ({known})",
        f"raise the memory limit, or {advice_for(handover.memory_plan) or LOWER_EVERYTHING}",
        rests_on=fact("the cgroup's count of OOM kills"),
        planned=handover.planned,
        peak=ending.peak,
        limit=handover.limit,
    )
