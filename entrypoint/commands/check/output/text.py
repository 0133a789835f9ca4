"""Format the results for people: the problems, then the plans, then one line of totals."""

from collections.abc import Iterator, Sequence

from entrypoint.commands.check.outcome import CheckRun
from entrypoint.commands.check.output.remarks import (
    Remark,
    edit_lines,
    remarks_of,
    safe,
    title_of,
    totals_line,
)
from entrypoint.commands.check.planning import Checked
from entrypoint.core import report


def as_text(outcome: CheckRun, is_quiet: bool) -> str:
    remarks = remarks_of(outcome, is_quiet)
    notes = [remark for remark in remarks if not remark.is_problem and not remark.edits]
    blocks = ["\n".join(_remark(remark)) for remark in remarks if remark.is_problem or remark.edits]
    blocks.append("\n".join(_notes(notes)))
    if not is_quiet and outcome.files == 1:
        shown = {id(remark.finding) for remark in remarks}
        blocks += ["\n".join(_whole_plan(result, shown)) for result in outcome.results]
    elif not is_quiet:
        blocks.append(
            "\n".join(_memory_line(result) for result in outcome.results if result.plan.memory)
        )
    return "\n\n".join([*filter(None, blocks), totals_line(outcome)])


def _remark(remark: Remark) -> Iterator[str]:
    yield safe(f"{remark.file}:{remark.line}: {remark.title or 'not checked'}")
    yield report.finding_as_text(remark.finding, remark.secrets)
    yield from (f"    {line}" for line in edit_lines(remark))


def _notes(remarks: Sequence[Remark]) -> Iterator[str]:
    """Yield one line for each thing that was not checked, and then each distinct fix once."""
    for remark in remarks:
        parts = (f"{remark.file}:{remark.line}", remark.title, remark.finding.code)
        message = safe(remark.finding.message, remark.secrets)
        yield f"{safe(': '.join(filter(None, parts)))}: {message}"
    fixes = (safe(str(each.finding.fix), each.secrets) for each in remarks if each.finding.fix)
    yield from (f"Note: {fix}" for fix in dict.fromkeys(fixes))


def _heading(result: Checked) -> str:
    return f"{result.container.node.where}: {title_of(result.container)}"


def _memory_line(result: Checked) -> str:
    return safe(f"{_heading(result)}: {result.plan.memory}")


def _whole_plan(result: Checked, shown: set[int]) -> Iterator[str]:
    """Yield a container's plan, without the findings whose ids are in `shown`."""
    plan = result.plan
    yield safe(_heading(result))
    for finding in plan.findings:
        if id(finding) not in shown:
            yield report.finding_as_text(finding, plan.secrets)
    if result.draft is not None:
        yield report.plan_as_text(plan)
