"""Become the engine, leaving it the process that it would have had alone."""

import contextlib
import errno
import os
import signal
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NoReturn

from entrypoint.core import codes, report
from entrypoint.core.errors import ProgramError
from entrypoint.core.finding import Finding, Refusal, info, warning
from entrypoint.core.plan import Plan
from entrypoint.engines.choose import loose_model
from entrypoint.machine import programs
from entrypoint.planning.files import Files
from entrypoint.request.request import Request
from entrypoint.rules.model_location import is_modelcar, is_pending

POLL_SECONDS, PROGRESS_SECONDS = 0.1, 10
HELD = "LLM_ENTRYPOINT_HELD_"  # scripts/image/launcher.c so renames what would disturb our Python


def original_environment() -> dict[str, str]:
    """As the container gave it. Python sets LC_CTYPE for itself where no locale is set."""
    env = {name.removeprefix(HELD): value for name, value in os.environ.items()}
    with contextlib.suppress(OSError), open("/proc/self/environ", "rb") as file:
        given = [item for item in file.read().split(b"\0") if item.startswith(b"LC_CTYPE=")]
        env.pop("LC_CTYPE", None)
        if given:
            env["LC_CTYPE"] = os.fsdecode(given[0].partition(b"=")[2])
    return env


def wait_for_model(request: Request, files: Files) -> None:
    """Give a modelcar time to link the model in."""
    waits = is_modelcar(request) and request.settings.mode != "observe"
    reference = (
        loose_model(request, files)
        if waits and not request.settings.skips(codes.MODEL_PENDING)
        else None
    )
    started, next_line = time.monotonic(), 0
    with contextlib.suppress(Refusal, OSError):  # the plan will say why the path is denied
        while reference and is_pending(request, files, reference):
            waited = time.monotonic() - started
            if waited >= request.settings.wait:
                break
            if waited >= next_line:
                message = (
                    f"waiting for the modelcar to link {reference} ({waited:.0f} of"
                    f" {request.settings.wait} s)"
                )
                report.log([info(codes.MODEL_PENDING, message)], request.settings.log_format)
                next_line += PROGRESS_SECONDS
            time.sleep(POLL_SECONDS)
    files.has_waited = True


def launch(plan: Plan, request: Request) -> NoReturn:
    env = {name: value for name, value in request.env.items() if name not in plan.env_unset}
    env |= plan.env_set
    argv, notes = plan.argv, []
    path = programs.executable(argv[0], env, is_engine=True)
    for folder in plan.folders:
        try:
            os.makedirs(folder, mode=0o700, exist_ok=True)
        except OSError as failure:
            message = f"could not create {folder}: {failure.strerror}"
            notes.append(warning(codes.IDENTITY_FOLDER, message, "mount a writable volume at /tmp"))
    notes += _run_tasks(plan, path, env, request.env)
    if request.settings.init and not request.settings.watch:  # the watcher does an init's work
        if tini := programs.find_tini(env):
            # -s reaps orphans where we are not PID 1, as beside a modelcar.
            path, argv = tini, ("tini", "-s", "--", path, *argv[1:])
        else:
            message = (
                "PREFLIGHT_INIT is set, but tini is not on PATH; a stop during loading may be lost"
            )
            notes.append(warning(codes.INIT_MISSING, message, "install tini in the image"))
    notes.append(info(codes.EXEC, report.command_line(plan)))
    report.log(notes, request.settings.log_format, plan.secrets)
    if request.settings.watch:
        _leave_a_watcher(plan, request)
    become(path, argv, env)


def _leave_a_watcher(plan: Plan, request: Request) -> None:
    """From here on this is the watcher's child, unless a warning says otherwise."""
    try:
        from entrypoint.commands.watch.fork import leave_a_watcher

        leave_a_watcher(plan, request.settings)
    except Exception as failure:  # our own failure never stops a service
        message = f"the engine starts unwatched, as no watcher could be set up: {failure}"
        note = warning(codes.WATCH_FAILED, message, "check the limits on PIDs and open files")
        report.log([note], request.settings.log_format, plan.secrets)


def _run_tasks(
    plan: Plan, program: str, env: dict[str, str], given: Mapping[str, str]
) -> Iterator[Finding]:
    for task in plan.tasks:
        try:
            task.work(program, env)
        except Exception as failure:  # our own failure never stops a service
            for name in task.variables:
                env.pop(name, None)
            env |= {name: given[name] for name in task.variables if name in given}
            message = f"could not {task.purpose}: {failure}; the start goes on without"
            fix = "check that the folder can be written, or empty it"
            yield warning(codes.START_CHORE_FAILED, message, fix)


def _encoded(word: str) -> bytes:
    try:
        return os.fsencode(word)
    except UnicodeEncodeError:  # from the model file, under an ASCII locale
        return word.encode()


def become(path: str, argv: Sequence[str], env: Mapping[str, str]) -> NoReturn:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with contextlib.suppress(OSError):
            stream.flush()
    # Python ignores SIGPIPE and SIGXFSZ, and exec would pass that on. nohup's SIGHUP stays.
    for number in signal.valid_signals() - {signal.SIGHUP}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    try:
        os.execve(
            path, list(map(_encoded, argv)), {name: value for name, value in env.items() if name}
        )
    except OSError as failure:
        hint = (
            "its interpreter or loader is absent"
            if failure.errno == errno.ENOENT
            else failure.strerror
        )
        status = 127 if failure.errno == errno.ENOENT else 126
        raise ProgramError(status, f"{path} cannot be executed: {hint}") from None
