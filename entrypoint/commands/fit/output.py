"""Format the answer of `fit` and the catalogue of GPUs, as text or as JSON."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from entrypoint.commands.fit.search import CardChoice, FittingStart
from entrypoint.core import report
from entrypoint.core.edits import SetFlag
from entrypoint.engines.fit_types import Capacity, Demand
from entrypoint.machine.gpu.catalogue import catalogue
from entrypoint.rules.platform_fixes import quantity
from entrypoint.util.masking import mask, mask_argv, mask_env, printable
from entrypoint.util.units import counted, human

WITHIN_ERROR_NOTE = "the spare memory is within the error of the estimate"


@dataclass(frozen=True)
class Answer:
    """This is the result of the search."""

    engine: str
    small_cache: Sequence[SetFlag]  # These flags halve the KV cache.
    demand: Demand | None = None  # This is None if the model could not be sized.
    options: Sequence[CardChoice] = ()
    small_cache_only: Sequence[CardChoice] = ()  # These meet the demand only with those flags.
    pod: tuple[int, FittingStart] | None = None  # This is a CPU pod's memory limit and its start.


def as_json(answer: Answer, secrets: Collection[str]) -> dict[str, Any]:
    def option_as_json(option: CardChoice) -> dict[str, Any]:
        with_small_cache = option.with_small_cache
        return {
            "gpu": option.card.name,
            "count": option.count,
            **_start_as_json(option.start, secrets),
            "with_small_cache": with_small_cache and _sizes(with_small_cache),
        }

    cpu = None
    if answer.pod:
        cpu = {"memory": answer.pod[0], **_start_as_json(answer.pod[1], secrets)}
    return {
        "schema": report.SCHEMA,
        "engine": answer.engine,
        "options": [option_as_json(option) for option in answer.options],
        "only_with_small_cache": [option_as_json(option) for option in answer.small_cache_only],
        "cpu": cpu,
    }


def _sizes(capacity: Capacity) -> dict[str, int]:
    return {"context": capacity.context, "concurrency": capacity.requests}


def _start_as_json(start: FittingStart, secrets: Collection[str]) -> dict[str, Any]:
    doubt = start.capacity.doubt
    return {
        **_sizes(start.capacity),
        "argv": mask_argv(start.argv, secrets),
        "env": mask_env(start.env, secrets),
        "split": start.capacity.split or None,
        "within_error": start.capacity.is_close,
        "unverified": doubt and mask(doubt, secrets),
        "warnings": [report.finding_as_json(finding, secrets) for finding in start.warnings],
    }


def as_text(answer: Answer, secrets: Collection[str]) -> str:
    return "\n".join(map(printable, _lines(answer, secrets)))


def _lines(answer: Answer, secrets: Collection[str]) -> Iterator[str]:
    assert answer.demand is not None
    notes: dict[str, int] = {}  # This maps each footnote's text to its number.
    small_cache = " ".join(map(str, answer.small_cache))
    if answer.options:
        small_cache_column = f"With {answer.small_cache[0].value}"
        heading = (
            "GPU",
            "Count",
            "Split",
            "Context",
            "Requests",
            small_cache_column,
            "Notes",
            "Command",
        )
        yield from _table([heading, *(_row(option, notes, secrets) for option in answer.options)])
        yield ""
        yield "Requests: how many at once can each fill the context."
        if any(option.with_small_cache for option in answer.options):
            yield f"{small_cache_column}: requests x context, with `{small_cache}`."
    else:
        wanted = counted(answer.demand.requests, "request")
        yield f"None of the GPUs tried serves {wanted} of {answer.demand.least:,} tokens."
    if answer.small_cache_only:
        names = ", ".join(
            f"{option.card.name}:{option.count}" for option in answer.small_cache_only
        )
        yield f"Only with `{small_cache}`: {names}."
    if answer.pod:
        limit, start = answer.pod
        serves = (
            f"{counted(start.capacity.requests, 'request')} of {start.capacity.context:,} tokens"
        )
        marked = f"{serves} {_footnote_marks(start, notes)}".rstrip()
        yield f"A CPU pod needs {quantity(limit)} for {marked}: {_command(start, secrets)}"
    yield from (f"[{number}] {mask(note, secrets)}" for note, number in notes.items())


def _row(option: CardChoice, notes: dict[str, int], secrets: Collection[str]) -> Sequence[str]:
    capacity, with_small_cache = option.start.capacity, option.with_small_cache
    return (
        option.card.name,
        str(option.count),
        capacity.split or "-",
        f"{capacity.context:,}",
        f"{capacity.requests:,}",
        f"{with_small_cache.requests:,} x {with_small_cache.context:,}"
        if with_small_cache
        else "-",
        _footnote_marks(option.start, notes),
        _command(option.start, secrets),
    )


def _footnote_marks(start: FittingStart, notes: dict[str, int]) -> str:
    """Return the start's footnote marks, such as `[1][3]`, and add any new footnote to `notes`."""
    texts = [f"{finding.code}: {finding.message}" for finding in start.warnings]
    if start.capacity.doubt:
        texts.insert(0, f"unverified, because {start.capacity.doubt}")
    if start.capacity.is_close:
        texts.insert(0, WITHIN_ERROR_NOTE)
    return "".join(f"[{notes.setdefault(note, len(notes) + 1)}]" for note in texts)


def _command(start: FittingStart, secrets: Collection[str]) -> str:
    env = mask_env(start.env, secrets)
    variables = [f"{name}={shlex.quote(value)}" for name, value in env.items()]
    return " ".join([*variables, shlex.join(mask_argv(start.argv, secrets))])


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def catalogue_as_json() -> dict[str, Any]:
    cards = [
        {
            "gpu": card.name,
            "product": card.gpu.name,
            "capability": card.gpu.capability or card.gpu.gfx,
            "total": card.gpu.total,
            "source": card.source,
            "other_names": card.other_names,
        }
        for card in catalogue()
    ]
    return {"schema": report.SCHEMA, "gpus": cards}


def catalogue_as_text() -> str:
    rows = [("GPU", "Memory", "Source", "Capability", "Also named")]
    for card in catalogue():
        memory, target = human(card.gpu.total or 0), card.gpu.capability or card.gpu.gfx
        rows.append((card.name, memory, card.source, str(target), ", ".join(card.spellings[1:])))
    return "\n".join(_table(rows))
