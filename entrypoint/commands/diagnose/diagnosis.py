"""Scan a log once, and report why each of its pods or services failed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from entrypoint.commands.diagnose import lines
from entrypoint.commands.diagnose.clues import Clue, clue_of
from entrypoint.commands.diagnose.log_blocks import whole_lines
from entrypoint.commands.diagnose.signatures import landmarks
from entrypoint.commands.diagnose.starts import Evidence, Starts
from entrypoint.commands.diagnose.wording import RootCause, root_cause_of
from entrypoint.core.finding import Finding
from entrypoint.util.masking import Secret, Secrets, find_secrets

# Lines that differ only in these (times, counts, ids) mean the same, so each is judged once.
_VARYING = b"0123456789abcdef"
REMEMBERED_LINES, LONGEST_REMEMBERED = 20_000, 1000
MOST_SOURCES, MOST_SECRETS = 256, 1000
AROUND = 12  # lines; other workers' may stand between an error and its frame
_UNSEEN, _SERVES, _NO_SOURCE = Clue(), {"serves"}, {""}


@dataclass(frozen=True)
class Diagnosis:
    causes: tuple[RootCause, ...]  # There is one for each pod or service that failed.
    secrets: Secrets
    has_crashed: bool  # the log itself says that its last start died
    has_served: bool
    is_loading: bool  # an engine's start is in the log, and not its end

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(cause.finding for cause in self.causes)


def diagnose(
    blocks: Iterable[bytes], *, has_failed: bool = False, secrets: Iterable[Secret] = ()
) -> Diagnosis:
    """`has_failed` is for a caller that has seen the exit status."""
    scan, read = _Scan(secrets), 0
    for batch in whole_lines(blocks):
        scan.take(batch, read + 1)
        read += batch.count(b"\n") + 1
    failures = {source: starts.failure(has_failed) for source, starts in scan.sources.items()}
    names = len(scan.sources) > 1
    return Diagnosis(
        causes=tuple(
            root_cause_of(failure, source if names else "", scan.secrets)
            for source, failure in failures.items()
            if failure
        ),
        secrets=frozenset(scan.secrets),
        has_crashed=any(starts.is_fatal for starts in scan.sources.values()),
        has_served=any(starts.is_serving for starts in scan.sources.values()),
        is_loading=any(starts.is_loading for starts in scan.sources.values()),
    )


class _Scan:
    def __init__(self, secrets: Iterable[Secret]) -> None:
        self.sources: dict[str, Starts] = {}
        self.secrets = set(secrets)
        self._known: dict[bytes, Clue | None] = {}

    def take(self, batch: bytes, first: int, step: int = 1) -> None:
        """`first` is the number of its first line. The lines of one JSON record share a number."""
        rows = batch.split(b"\n")
        last = None
        for index, clue in self._clues(batch, rows):
            # Most of a large log says only that the server serves, and once is enough.
            if clue is last and clue.marks == _SERVES and self.sources.keys() == _NO_SOURCE:
                continue
            last = clue
            row, number = rows[index], first + index * step
            if clue.is_record:
                # An empty record has the shape of one that holds only a number.
                if (inner := lines.unwrapped(row)) != row:
                    self.take(inner, number, step=0)
                continue
            if clue.names_secrets and len(self.secrets) < MOST_SECRETS:
                self.secrets |= find_secrets([lines.parse(row).text], {})
            starts = self._starts_of(lines.source_of(row))
            starts.follow(clue, row)
            if starts.wants(clue):
                before = rows[max(0, index - AROUND) : index]
                after = rows[index + 1 : index + 1 + AROUND]
                starts.keep(Evidence(clue, number, row, before, after))

    def _clues(self, batch: bytes, rows: list[bytes]) -> Iterator[tuple[int, Clue]]:
        known, exit_status = self._known, landmarks().exit_status
        for index, shape in enumerate(batch.translate(None, _VARYING).split(b"\n")):
            clue = known.get(shape, _UNSEEN)
            if clue is _UNSEEN:
                clue = clue_of(rows[index])
                if len(known) >= REMEMBERED_LINES:
                    known.clear()
                # An exit status is the one number that changes what a line means.
                if len(shape) <= LONGEST_REMEMBERED and not exit_status.search(rows[index]):
                    known[shape] = clue
            if clue:
                yield index, clue

    def _starts_of(self, source: str) -> Starts:
        if source not in self.sources:
            if len(self.sources) >= MOST_SOURCES:
                source = ""
            self.sources.setdefault(source, Starts())
        return self.sources[source]
