"""From the evidence to a finding, with the log's own numbers."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from entrypoint.commands.diagnose import lines
from entrypoint.commands.diagnose.clues import EXCEPTION, OUR_ERROR, Rank
from entrypoint.commands.diagnose.signatures import landmarks
from entrypoint.commands.diagnose.starts import Evidence, Failure
from entrypoint.core import codes
from entrypoint.core.certainty import fact
from entrypoint.core.code_traits import Code, Effect, Input
from entrypoint.core.edits import Fix
from entrypoint.core.finding import Finding, Number, error
from entrypoint.util.masking import Secret, find_secrets, mask
from entrypoint.util.units import parse_size

LONGEST_QUOTE, LONGEST_FIELD = 500, 200
_FIELD = re.compile(r"\{(\w+)\}")
_OPTIONAL = re.compile(r"\[\[(.*?)\]\]")
_FRAME = re.compile(r'File "(?:[^"]*-packages/)?([^"]+)", line (\d+)')
_SIZE = re.compile(r"(-?)([\d.]+ ?[KMGT]i?B)")


@dataclass(frozen=True)
class Quote:
    """This is the line of the log that shows a cause."""

    number: int
    text: str  # Its secrets are masked.


@dataclass(frozen=True)
class RootCause:
    finding: Finding
    quote: Quote | None  # A refusal that the launcher logged has none, as it is the finding itself.


def root_cause_of(failure: Failure, source: str, secrets: Iterable[Secret]) -> RootCause:
    evidence = failure.evidence
    text = _whole_message(evidence)
    hidden = frozenset(secrets) | find_secrets([text], {})
    masked = mask(text, hidden, is_foreign=True)  # before any cut, which could leave half a secret
    quote = _cut(masked, LONGEST_QUOTE)
    basis = fact(f"line {evidence.number}: {quote}")
    fields = _figures([*(lines.parse(row).text for row in failure.figures.values()), text])
    signature = next(
        (each for each in evidence.clue.signatures if not each.after or each.after in fields), None
    )
    if ours := OUR_ERROR.match(text):
        message, _, fix = mask(ours["text"], hidden).partition(". Fix: ")
        finding = Finding(_failure_code(ours["code"]), "error", message, Fix(fix) if fix else None)
    elif signature:
        fields |= _groups(signature.match.search(masked) or signature.match.search(text))
        fields = {name: _cut(mask(value, hidden), LONGEST_FIELD) for name, value in fields.items()}
        cause, fix = filled(signature.cause, fields), filled(signature.fix, fields)
        used = _FIELD.findall(signature.cause + signature.fix)
        numbers = {name: _number(fields.get(name, "")) for name in used}
        known = {name: number for name, number in numbers.items() if number is not None}
        finding = Finding(_failure_code(signature.code), "error", cause, Fix(fix), (), known, basis)
    else:
        finding = error(codes.CRASH_UNKNOWN, *_unknown(evidence, quote), rests_on=basis)
    message = f"{source}: {finding.message}" if source else finding.message
    if failure.is_over:
        message = f"{message}. A later start in this log serves"
    finding = replace(finding, message=message, level="warning" if failure.is_over else "error")
    return RootCause(finding, None if ours else Quote(evidence.number, quote))


def _failure_code(name: str) -> Code:
    """A signature or a logged refusal names its own code, which stands for a start that failed."""
    return Code(name, Input.NONE, Effect.FAILS)


def _unknown(evidence: Evidence, quote: str) -> tuple[str, str]:
    """A message and a fix."""
    if evidence.clue.rank == Rank.ECHO:
        return (
            f"the cause is not known, as the log has only its echoes. The first is: {quote}",
            "give the whole log, with both streams. If this is all of it, a process died without a"
            " word, most often for lack of memory",
        )
    return (
        f"the cause is not known, as no signature matches. The first error is: {quote}"
        f"{_frame(evidence)}",
        "read the log around that error, and search the engine's issues for it",
    )


def filled(template: str, fields: Mapping[str, str]) -> str:
    """A part in [[ ]] is left out where the log lacks one of its fields."""

    def if_known(part: re.Match[str]) -> str:
        return part[1] if all(name in fields for name in _FIELD.findall(part[1])) else ""

    text = _OPTIONAL.sub(if_known, template)
    return _FIELD.sub(lambda field: fields.get(field[1], "..."), text)


def in_general(template: str) -> str:
    """With each field's name in its place."""
    return filled(template, {name: name.upper() for name in _FIELD.findall(template)})


def _whole_message(evidence: Evidence) -> str:
    """With its next line, where it only leads up to that one, as pydantic's and NCCL's do."""
    text = lines.parse(evidence.row).text.strip()
    if re.search(r"validation errors? for \w+$|:$", text):
        following = _of_its_process(evidence, evidence.after)
        text = " ".join([text, *following[: 2 if "validation" in text else 1]])
        text = re.sub(r" \[type=.*", "", text)
    start = None if evidence.clue.signatures or "[preflight]" in text else EXCEPTION.search(text)
    is_after_a_prefix = start and start[0].endswith(": ") and ": " not in text[: start.start()]
    return text[start.start() :] if start and is_after_a_prefix else text


def _frame(evidence: Evidence) -> str:
    """Where it was raised: `AssertionError` alone says nothing."""
    frames = _FRAME.findall("\n".join(_of_its_process(evidence, evidence.before)))
    return f" (at {frames[-1][0][-LONGEST_FIELD:]}:{frames[-1][1]})" if frames else ""


def _of_its_process(evidence: Evidence, rows: list[bytes]) -> list[str]:
    process, source = lines.parse(evidence.row).process, lines.source_of(evidence.row)
    near = [lines.parse(lines.unwrapped(row)) for row in rows if lines.source_of(row) == source]
    return [line.text.strip() for line in near if line.process in (process, "") and line.text]


def _figures(texts: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        for figure in landmarks().figures:
            found |= _groups(figure.search(text))
    return found


def _groups(found: re.Match[str] | None) -> dict[str, str]:
    return {name: value for name, value in found.groupdict().items() if value} if found else {}


def _number(text: str) -> Number:
    """Sizes are bytes. The engines write MB where they mean MiB."""
    if size := _SIZE.fullmatch(text):
        count = parse_size(size[2], binary=True)
        return -count if count and size[1] else count
    if re.fullmatch(r"-?\d{1,18}", text):
        return int(text)
    return float(text) if re.fullmatch(r"\d{1,9}\.\d+", text) else None


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}..."
