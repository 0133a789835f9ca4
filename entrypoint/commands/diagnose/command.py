"""Run `diagnose`: read an engine's log, and print the cause of its crash."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence

from entrypoint.commands.diagnose.diagnosis import Diagnosis, diagnose
from entrypoint.commands.diagnose.log_blocks import read_blocks
from entrypoint.commands.options import parse_options, wrong_call
from entrypoint.core import codes, report
from entrypoint.core.report import show
from entrypoint.util.masking import find_secrets, mask, printable


def run(args: Sequence[str], env: Mapping[str, str]) -> int:
    options = parse_options("diagnose", args)
    if options.file is None and os.isatty(0):
        raise wrong_call("diagnose", "name the log's file, or - for a log on standard input")
    path = "-" if options.file is None else options.file
    diagnosis = diagnose(read_blocks(path), secrets=find_secrets((), env))
    secrets = diagnosis.secrets
    if options.json:
        findings = [report.finding_as_json(finding, secrets) for finding in diagnosis.findings]
        show(json.dumps({"schema": report.SCHEMA, "findings": findings}))
    else:
        show("\n".join(map(printable, as_text(diagnosis))))
    return 0


def as_text(diagnosis: Diagnosis) -> Iterator[str]:
    for cause in diagnosis.causes:
        finding, quote = cause.finding, cause.quote
        message = mask(finding.message, diagnosis.secrets)
        yield f"{finding.code}: {message}."
        if quote and finding.code == codes.CRASH_UNKNOWN:  # Its message already quotes the line.
            yield f"  From line {quote.number}."
        elif quote:
            yield f"  From line {quote.number}: {quote.text}"
        if finding.fix:
            yield f"  Fix: {mask(str(finding.fix), diagnosis.secrets)}."
    if diagnosis.findings:
        return
    if diagnosis.has_served:
        yield "No findings: the engine served, and the log shows no crash."
    elif diagnosis.is_loading:
        yield "No findings: the log ends while the engine loads."
        yield "A log alone cannot tell a hang from a slow start, but PREFLIGHT_WATCH=1 can."
    else:
        yield "No findings: the log shows no engine's start. Both engines write to standard error."
    yield "A kill leaves no line: if the container has ended, see whether it was OOMKilled (137)."
    if diagnosis.memory_advice:
        yield f"If it was, {diagnosis.memory_advice}, or raise the memory limit."
