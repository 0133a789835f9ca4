"""For scripts: a plan for each container, as `plan --json` has it, with its edits."""

import json
from collections.abc import Sequence
from typing import Any

from entrypoint import report
from entrypoint.check.edits import edits_for, place_of
from entrypoint.check.edits.patch import Edit
from entrypoint.check.outcome import Outcome, finding_of
from entrypoint.check.output.remarks import safe
from entrypoint.check.planning import Checked
from entrypoint.masking import mask
from entrypoint.plan import Finding
from entrypoint.request.manifests.node import Node


def as_json(outcome: Outcome, is_quiet: bool) -> str:
    unread = [
        report.finding_as_json(finding_of(each)) | {"file": each.file, "line": each.line}
        for each in outcome.unread
    ]
    plans = [_plan(result) for result in outcome.results]
    return json.dumps(
        {"schema": report.SCHEMA, "plans": plans, "unread": unread, "totals": outcome.totals}
    )


def _plan(result: Checked) -> dict[str, Any]:
    plan = report.plan_as_json(result.plan)
    node, secrets = result.container.node, result.plan.secrets
    for shown, finding in zip(plan["findings"], result.plan.findings, strict=True):
        edits = edits_for(finding, result)
        place = place_of(finding, result, edits)
        shown |= {"file": place.file, "line": place.line, "edits": _edits(edits, secrets)}
        if edits or (finding.fix and finding.level != "info"):
            shown["fix"] = safe(_fix(finding, edits, place), secrets)
    return plan | {
        "container": result.container.title,
        "file": node.file,
        "line": node.line,
        "template": node.source.template,
    }


def _edits(edits: Sequence[Edit], secrets: frozenset[str]) -> list[dict[str, Any]]:
    """A patch that held a secret would write its mask into the manifest, so there is none."""
    values = [operation.get("value") for edit in edits for operation in edit.patch]
    texts = [value if isinstance(value, str) else json.dumps(value) for value in values]
    is_whole = all(mask(text, secrets) == text for text in texts)
    return [
        {
            "file": edit.node.file,
            "line": edit.node.line,
            "action": mask(edit.action, secrets),
            "yaml": edit.yaml and mask(edit.yaml, secrets),
            "document": edit.node.source.document,
            "patch": edit.patch if is_whole else None,
        }
        for edit in edits
    ]


def _fix(finding: Finding, edits: Sequence[Edit], place: Node) -> str:
    if finding.fix and all((edit.yaml or "") in str(finding.fix) for edit in edits):
        return f"{(edits[0].node if edits else place).where}: {finding.fix}"
    steps = "; ".join(f"{edit.node.where}: {edit}" for edit in edits)
    return f"{steps} ({finding.fix})" if finding.fix else steps
