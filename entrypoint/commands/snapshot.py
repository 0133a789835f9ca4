"""`snapshot` prints this machine as a machine file."""

from collections.abc import Mapping, Sequence

from entrypoint.commands.options import parse_options
from entrypoint.core import report
from entrypoint.engines.machine_source import Probed
from entrypoint.machine.machine_file import dump_machine
from entrypoint.util.masking import find_secrets


def run(args: Sequence[str], env: Mapping[str, str]) -> int:
    parse_options("snapshot", args)
    source = Probed(env)
    commands = {engine: source.command(engine)[0] for engine in source.installed()}
    machine, findings = source.machine(commands)
    secrets = find_secrets((), env)
    report.log(findings, "text", secrets)
    report.show(dump_machine(machine, secrets), end="")
    return 0
