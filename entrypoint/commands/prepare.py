"""`prepare` lets each installed engine do once, at image build, what every start would repeat."""

from collections.abc import Mapping, Sequence

from entrypoint.commands.options import parse_options
from entrypoint.core import codes, report
from entrypoint.core.errors import ProgramError
from entrypoint.engines.machine_source import Probed
from entrypoint.engines.recognition import ENGINES
from entrypoint.machine import programs
from entrypoint.request.settings import read_settings
from entrypoint.util.masking import find_secrets

NOT_PREPARED = 1


def run(args: Sequence[str], env: Mapping[str, str]) -> int:
    parse_options("prepare", args)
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
