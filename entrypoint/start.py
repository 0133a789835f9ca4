"""Run a start: plan it, log the findings, and then exec the engine or refuse."""

import os
from collections.abc import Mapping, Sequence

from entrypoint import launch
from entrypoint.core import report
from entrypoint.core.errors import REFUSED
from entrypoint.engines.machine_source import Probed
from entrypoint.engines.recognition import LINKED, read_invocation
from entrypoint.machine import bundle, programs
from entrypoint.passthrough import untouched, with_links
from entrypoint.preflight import plan_or_fall_back, read_request


def start(args: Sequence[str], env: Mapping[str, str]) -> int:
    """Exec the engine, or whatever other command `args` name. Only a refused start returns."""
    source = Probed(env)
    if command := untouched(args, env, source):
        linked_env = with_links(env, bundle.folder())
        is_engine = os.path.basename(command[0]) in LINKED
        path = programs.executable(command[0], linked_env, is_engine=is_engine)
        launch.become(path, command, linked_env)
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
