"""What `check` prints."""

from collections.abc import Iterator, Sequence
from typing import Any

from entrypoint import report
from entrypoint.check import Checked
from entrypoint.check.edits import Edit, edits_for
from entrypoint.masking import mask, printable
from entrypoint.plan import Finding


def _edits(result: Checked, finding: Finding) -> list[Edit]:
    is_advice = finding.level != "info" or finding.code == "manifest.memory"
    return edits_for(finding, result.container) if is_advice else []


def checked_as_json(results: Sequence[Checked]) -> dict[str, Any]:
    return {"schema": report.SCHEMA, "plans": [_plan_as_json(result) for result in results]}


def _plan_as_json(result: Checked) -> dict[str, Any]:
    plan, node = report.plan_as_json(result.plan), result.container.node
    for shown, finding in zip(plan["findings"], result.plan.findings, strict=True):
        edits = _edits(result, finding)
        shown["edits"] = [
            {
                "file": node.file,
                "line": edit.line,
                "action": edit.action,
                "yaml": edit.yaml and mask(edit.yaml, result.plan.secrets),
            }
            for edit in edits
            if edit.action
        ]
        if edits:
            shown["fix"] = printable(mask(_fix(finding, edits, node.file), result.plan.secrets))
    return plan | {"container": result.container.title, "file": node.file, "line": node.line}


def _fix(finding: Finding, edits: Sequence[Edit], file: str) -> str:
    if finding.fix and all((edit.yaml or "") in str(finding.fix) for edit in edits):
        return f"{file}:{edits[0].line}: {finding.fix}"
    steps = "; ".join(f"{file}:{edit.line}: {edit}" for edit in edits)
    return f"{steps} ({finding.fix})" if finding.fix else steps


def checked_as_text(results: Sequence[Checked]) -> str:
    return "\n\n".join(
        "\n".join(printable(mask(line, result.plan.secrets)) for line in _lines(result))
        for result in results
    )


def _lines(result: Checked) -> Iterator[str]:
    plan, node = result.plan, result.container.node
    yield f"{node.where}: {result.container.title}"
    for finding in sorted(plan.findings, key=lambda finding: finding.level == "error"):
        yield report.finding_as_text(finding, plan.secrets)
        for edit in _edits(result, finding):
            yield f"    {node.file}:{edit.line}: {edit.action}".rstrip(": ")
            yield from (f"        {line}" for line in (edit.yaml or "").splitlines())
    yield ""
    yield from report.plan_as_text(plan).splitlines()
