"""Rehearse many starts as `rehearse` does, from one import of vLLM for each card."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from entrypoint.commands.options import parse_options
from entrypoint.commands.rehearse.command import rehearse
from entrypoint.commands.rehearse.session import Session
from entrypoint.commands.rehearse.verdict import Rehearsal
from lab.rehearsals import Start


class Result(NamedTuple):
    start: Start
    rehearsal: Rehearsal
    seconds: float

    @property
    def text(self) -> str:
        """Return the messages of the rehearsal's own findings, or of the launcher's refusals."""
        findings = self.rehearsal.findings
        own = (each for each in findings if each.level == "error" or "rehearsal" in each.code)
        return "\n".join(f"{each.code}: {each.message}" for each in own)


def rehearse_all(
    starts: Iterable[Start], env: Mapping[str, str], *options: str
) -> Iterator[Result]:
    """Yield each start's result. The starts are grouped by card, so their order may change."""
    with Session(env, parse_options("rehearse", [])) as session:
        for start in sorted(starts, key=lambda start: (start.gpu or "").partition(":")[0]):
            gpu = ("--gpu", start.gpu) if start.gpu else ()
            parsed = parse_options("rehearse", [*options, *gpu, "--", *start.args])
            began = time.monotonic()
            rehearsal, _ = rehearse(parsed, {**env, **start.env}, session)
            yield Result(start, rehearsal, time.monotonic() - began)
