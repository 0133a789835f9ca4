"""Dispatch."""

import io
import json
import os
import sys
from collections.abc import Mapping, Sequence

from entrypoint import __version__, launch
from entrypoint.core import codes, report
from entrypoint.core.errors import ProgramError, UsageError
from entrypoint.core.finding import Finding
from entrypoint.core.report import show
from entrypoint.engines.machine_source import (
    BesideRunningEngine,
    Described,
    Probed,
    machine_named,
    with_cards,
)
from entrypoint.engines.recognition import ENGINES, LINKED, read_invocation
from entrypoint.machine import bundle, programs
from entrypoint.machine.facts import Machine
from entrypoint.passthrough import untouched, with_links
from entrypoint.preflight import plan_or_fall_back, read_request
from entrypoint.request.settings import read_settings
from entrypoint.util.masking import find_secrets, mask, printable

NOT_PREPARED, WRONG_CALL, REFUSED = 1, 2, 78  # the last is EX_CONFIG

HELP = """\
usage: llm-entrypoint ARGS...     check, repair and size the start, then exec the engine
       llm-entrypoint plan [--json] [--machine FILE] [--gpu NAME[:COUNT]] [--] ARGS...
                                  print what it would do, and change nothing
       llm-entrypoint check PATH... [--format text|json|github|sarif] [--json] [--quiet]
                      [--fail-on error|warning|unchecked] [--skip CODES] [--hub]
                      [--model [NAME=]PATH]... [--gpu NAME[:COUNT]] [--machine FILE]
                                  plan Kubernetes and Compose manifests; - reads standard input
       llm-entrypoint fit MODEL [--context N] [--concurrency N] [--gpu NAME]... [--json] [-- ARGS]
                                  print which GPUs hold it, and how many; --list names them all
       llm-entrypoint diagnose [--json] FILE
                                  name a crash's cause from an engine's log; - reads standard input
       llm-entrypoint snapshot    print this machine as a machine file
       llm-entrypoint health      ask the engine in this container whether it is serving
       llm-entrypoint prepare     at image build: do once what every start would repeat
       llm-entrypoint copy-to DIR in the launcher's own image: copy it, for another container to run
       llm-entrypoint explain CODE
                                  print a finding's cause, fix and limits

ARGS are what the engine's own image takes, with or without `vllm serve` or `llama-server`.
Any other command is run untouched. For an engine's own help: llm-entrypoint llama-server --help

  PREFLIGHT_CONFIG       the model file
  PREFLIGHT_SKIP         finding codes or their first words, to leave alone, comma-separated, or all
  PREFLIGHT_MODE         fix (default), strict (warnings refuse too) or observe (change nothing)
  PREFLIGHT_MEMORY       a cap on the memory to plan for, such as 4Gi
  PREFLIGHT_CPUS         a cap on the CPUs to plan for, such as 2 or 500m
  PREFLIGHT_GPU_MEMORY   this container's share of each GPU, such as 8Gi
  PREFLIGHT_MIN_CONTEXT  refuse rather than choose a shorter context
  PREFLIGHT_LOG_FORMAT   text (default) or json
  PREFLIGHT_INIT         1 to exec through tini, so that a stop during loading is not lost
  PREFLIGHT_WATCH        1 to stay as the engine's parent, and diagnose its crash
  PREFLIGHT_WAIT         seconds to wait for a KServe modelcar (default 600)
  PREFLIGHT_RECORDS      the folder where prepare keeps its records
  PREFLIGHT_CACHE        a volume that keeps vLLM's compiled code from one start to the next

Exit status: 2 wrong call, 74 output not written, 78 refused, 126 or 127 engine not executable or
absent, 143 stopped."""


def main(argv: Sequence[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may be ASCII
        sys.stdout.reconfigure(errors="backslashreplace")
    env, args = launch.original_environment(), list(argv[1:])
    if (called_as := os.path.basename(argv[0])) in LINKED:
        args.insert(0, called_as)
    command, rest = (args[0], args[1:]) if args else ("", [])
    commands = {
        "plan": _plan,
        "check": _check,
        "fit": _fit,
        "diagnose": _diagnose,
        "snapshot": _snapshot,
        "health": _health,
        "prepare": _prepare,
        "copy-to": _copy_to,
        "explain": _explain,
    }
    try:
        if command in ("-h", "--help") or (command in commands and rest in (["-h"], ["--help"])):
            show(HELP)
        elif command == "--version":
            show(f"llm-entrypoint {__version__}")
        else:
            return commands[command](rest, env) if command in commands else _start(args, env)
    except (UsageError, ProgramError) as problem:
        line = printable(mask(str(problem), find_secrets(args, env)))
        print(f"llm-entrypoint: {line}", file=sys.stderr)
        if command not in commands:
            report.write_termination_log([Finding(codes.EXEC, "error", line)])
        return problem.status if isinstance(problem, ProgramError) else WRONG_CALL
    return 0


def _start(args: Sequence[str], env: Mapping[str, str]) -> int:
    source = Probed(env)
    if command := untouched(args, env, source):
        linked = with_links(env, bundle.folder())
        is_engine = os.path.basename(command[0]) in LINKED
        launch.become(programs.executable(command[0], linked, is_engine=is_engine), command, linked)
    request = read_request(read_invocation(args), env)
    launch.wait_for_model(request, source.files)
    plan = plan_or_fall_back(request, source)
    report.log(plan.findings, request.settings.log_format, plan.secrets)
    if not plan.refused:
        launch.launch(plan, request)
    levels = ("error", "warning") if request.settings.mode == "strict" else ("error",)
    causes = [finding for level in levels for finding in plan.findings if finding.level == level]
    report.write_termination_log(causes, plan.secrets)
    return REFUSED


def _own_options(args: Sequence[str], *with_value: str) -> tuple[dict[str, str], list[str]]:
    """Our options at the front of `args`, and the rest."""
    options, rest = {}, list(args)
    while rest and (name := rest[0].partition("=")[0]) in ("--json", *with_value):
        _, equals, value = rest.pop(0).partition("=")
        if name != "--json" and not equals:
            if not rest:
                wanted = "a card's name" if name == "--gpu" else "a path"
                raise UsageError(f"{name} needs {wanted} after it")
            value = rest.pop(0)
        options[name] = value
    return options, rest


def _plan(args: Sequence[str], env: Mapping[str, str]) -> int:
    options, rest = _own_options(args, "--machine", "--gpu")
    if rest[:1] == ["--"]:
        rest = rest[1:]
    elif late := {"--json", "--machine", "--gpu"} & set(rest):
        raise UsageError(f"put {late.pop()} right after `plan`, before the engine's arguments")
    node = machine_named(options["--machine"]) if "--machine" in options else None
    if "--gpu" in options:
        node = with_cards(node or Machine(), options["--gpu"])
    source = Described(node) if node else BesideRunningEngine(env)
    if command := untouched(rest, env, source):
        raise UsageError(f"`{command[0]} ...` is not a server start; it would be run untouched")
    request = read_request(read_invocation(rest), env)
    plan = plan_or_fall_back(request, source)
    report.log(plan.findings, request.settings.log_format, plan.secrets)
    show(
        json.dumps(report.plan_as_json(plan)) if "--json" in options else report.plan_as_text(plan)
    )
    return REFUSED if plan.refused else 0


def _check(args: Sequence[str], env: Mapping[str, str]) -> int:
    from entrypoint.commands.check.command import run

    return run(args, env)


def _fit(args: Sequence[str], env: Mapping[str, str]) -> int:
    from entrypoint.commands.fit import fit

    return 0 if fit(args, env) else REFUSED


def _diagnose(args: Sequence[str], env: Mapping[str, str]) -> int:
    from entrypoint.commands.diagnose.command import run

    return run(args, env)


def _snapshot(args: Sequence[str], env: Mapping[str, str]) -> int:
    from entrypoint.machine.machine_file import dump_machine

    if args:
        raise UsageError("snapshot takes no arguments")
    source = Probed(env)
    commands = {engine: source.command(engine)[0] for engine in source.installed()}
    machine, findings = source.machine(commands)
    secrets = find_secrets((), env)
    report.log(findings, "text", secrets)
    show(dump_machine(machine, secrets), end="")
    return 0


def _health(args: Sequence[str], env: Mapping[str, str]) -> int:
    from entrypoint.commands.health import is_serving

    if args:
        raise UsageError("health takes no arguments")
    return 0 if is_serving() else 1


def _prepare(args: Sequence[str], env: Mapping[str, str]) -> int:
    if args:
        raise UsageError("prepare takes no arguments")
    source, status = Probed(env), 0
    if not source.installed():
        raise ProgramError(127, f"neither {' nor '.join(ENGINES)} was found on PATH")
    for name in source.installed():
        program = programs.executable(source.command(name)[0], env, is_engine=True)
        for finding in ENGINES[name].prepare(program, env):
            report.log([finding], read_settings(env).log_format, find_secrets((), env))
            if finding.code == codes.PREPARE_FAILED:
                status = NOT_PREPARED
    return status


def _copy_to(args: Sequence[str], env: Mapping[str, str]) -> int:
    from entrypoint.commands.copy_to import run

    return run(args)


def _explain(args: Sequence[str], env: Mapping[str, str]) -> int:
    from entrypoint.commands.explain import explain

    if len(args) != 1:
        raise UsageError("usage: explain CODE")
    show(explain(args[0]))
    return 0
