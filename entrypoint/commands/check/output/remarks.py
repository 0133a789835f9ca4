"""Select the findings that need the reader's attention, and give each its file and line."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from entrypoint.commands.check.edits.from_findings import edits_for, place_of
from entrypoint.commands.check.edits.patch import Edit
from entrypoint.commands.check.manifests.container import Container
from entrypoint.commands.check.outcome import CheckRun, finding_of
from entrypoint.commands.check.planning import Checked
from entrypoint.core import codes
from entrypoint.core.code_traits import Role
from entrypoint.core.finding import Finding
from entrypoint.util.masking import Secret, Secrets, mask, printable
from entrypoint.util.units import counted

PROBLEMS = ("error", "warning")
LEVELS = (*PROBLEMS, "change", "info")


@dataclass(frozen=True)
class Remark:
    """This is a finding with its place in a manifest, and the edits that fix it."""

    file: str
    line: int
    title: str | None  # This names the container. It is None for input that could not be read.
    finding: Finding
    edits: Sequence[Edit] = ()
    secrets: Secrets = frozenset()

    @property
    def is_problem(self) -> bool:
        return self.finding.level in PROBLEMS


def safe(text: str, secrets: Iterable[Secret] = ()) -> str:
    """Return the text with its secrets masked, in a form that is safe to print."""
    return printable(mask(text, secrets))


def title_of(container: Container) -> str:
    """Return the container's title, and its Helm template unless that is the file's name."""
    source = container.node.source
    if source.template in (None, source.file):
        return container.title
    return f"{container.title} (from {source.template})"


def remarks_of(outcome: CheckRun, is_quiet: bool) -> list[Remark]:
    """Return the remarks of a run, with the most severe first."""
    found = [remark for result in outcome.results for remark in _of_container(result, is_quiet)]
    for each in outcome.unread:
        if each.is_broken or not is_quiet:
            found.append(Remark(each.file, each.line, None, finding_of(each)))
    return sorted(found, key=lambda remark: LEVELS.index(remark.finding.level))


def _of_container(result: Checked, is_quiet: bool) -> Iterator[Remark]:
    for finding in result.plan.findings:
        is_problem = finding.level in PROBLEMS
        if is_quiet and not is_problem:
            continue
        edits = edits_for(finding, result)
        is_verdict = finding.code in (codes.REHEARSAL_PASSED, codes.REHEARSAL_SKIPPED)
        if is_problem or edits or is_verdict or Role.NOT_CHECKED in finding.code.role:
            node, title = place_of(finding, result, edits), title_of(result.container)
            yield Remark(node.file, max(1, node.line), title, finding, edits, result.plan.secrets)


def edit_lines(remark: Remark) -> Iterator[str]:
    """Yield the lines that show a remark's edits. No edit holds a secret, so none is masked."""
    for edit in remark.edits:
        yield printable(f"{edit.node.where}: {edit.action}")
        yield from (printable(f"    {line}") for line in (edit.yaml or "").splitlines())


def totals_line(outcome: CheckRun) -> str:
    totals = outcome.totals
    passed = f" ({outcome.passed_over:,} with no engine passed over)" if outcome.passed_over else ""
    return (
        f"{counted(totals['containers'], 'container')} in {counted(outcome.files, 'file')}{passed}:"
        f" {totals['refused']:,} refused, {totals['warned']:,} warned, {totals['sized']:,} sized,"
        f" {totals['not_checked']:,} not checked"
    )
