"""What one line says, whatever stands around it."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from entrypoint.commands.diagnose import lines
from entrypoint.commands.diagnose.lines import Line
from entrypoint.commands.diagnose.signatures import Signature, landmarks, signatures
from entrypoint.core import codes
from entrypoint.util.masking import declares_secret

OUR_ERROR = re.compile(r"\[preflight\] ERROR (?P<code>[\w.-]+): (?P<text>.*)")
EXCEPTION = re.compile(
    r"(?:^|(?<=[\s\]|)]))(?:\w+\.)*(?:[A-Z]\w*)?(?:Error|Exception|Interrupt)(?::\s|$|\()"
    r"|^(?:[a-z_]\w*\.)+[A-Z]\w+: "
)
_NATIVE_ERROR = re.compile(r"^error\b|what\(\): |\.(?:cpp|cu|c|h):\d+: |panicked at")
_FAILURE = re.compile(r"\b(?:error|failed|unable to)\b")
_COMPLAINT = re.compile(r"(?<![\w./-])(?:error|failed|fatal|cannot|could not|unable to)[: ]", re.I)
# A traceback's frames, and the source that it shows.
_SOURCE_CODE = re.compile(r"""\s*(?:File "|raise\b|assert\b|except\b|f?["']|[~^]+$|#\d+ )""")


class Rank(IntEnum):
    """The least that a start has is its root cause. Among equals, it is the first."""

    OURS = 0  # a refusal, or what the watcher saw
    CAUSE = 1
    ERROR = 2  # an exception, a native error, or a signature that is broad or only a symptom
    COMPLAINT = 3  # any other line that speaks of an error
    PASSED = 4  # the engine went on after it
    ECHO = 5


@dataclass(frozen=True)
class Clue:
    marks: frozenset[str] = frozenset()
    figures: tuple[int, ...] = ()  # places in the table
    rank: Rank | None = None
    signatures: tuple[Signature, ...] = ()  # that match, best first
    names_secrets: bool = False
    is_record: bool = False


_one_of_each = lru_cache(maxsize=1000)(Clue)


def clue_of(row: bytes) -> Clue | None:
    if lines.is_record(row):
        return Clue(is_record=True)
    line, known = lines.parse(row), landmarks()
    text = line.text
    if _SOURCE_CODE.match(text):
        return None
    marks = {mark for words, mark in known.marks.items() if words in text}
    figures = tuple(n for n, figure in enumerate(known.figures) if figure.search(text))
    names_secrets = declares_secret(text)
    rank, matches = _judge(line)
    if matches and matches[0].kind == "symptom":
        marks.add("fatal")
    if line.is_quiet:  # it may quote a prompt
        marks -= {"fatal", "announces"}
    if rank is None and not (marks or figures or names_secrets):
        return None
    return _one_of_each(frozenset(marks), figures, rank, matches, names_secrets)


def _judge(line: Line) -> tuple[Rank | None, tuple[Signature, ...]]:
    text, known = line.text, landmarks()
    if line.is_quiet:
        return None, ()
    if ours := OUR_ERROR.match(text):
        # Of a crash that it read from these same lines, we may know more by now.
        is_news = not ours["code"].startswith("crash.") or ours["code"] == codes.CRASH_OUT_OF_MEMORY
        return (Rank.OURS if is_news else Rank.PASSED), ()
    is_troubled = line.is_error or any(map(text.lower().__contains__, known.trouble))
    if not is_troubled or known.harmless.search(text):
        return None, ()
    matches = tuple(signature for signature in signatures() if signature.match.search(text))
    if matches:
        return (Rank.CAUSE if matches[0].kind == "cause" else Rank.ERROR), matches
    if known.echoes.search(text):
        return Rank.ECHO, ()
    if _is_native_error(line) or EXCEPTION.search(text):
        return Rank.ERROR, ()
    return (Rank.COMPLAINT if _COMPLAINT.search(text) else None), ()


def _is_native_error(line: Line) -> bool:
    function = landmarks().function_prefix.match(line.text)
    if function and (line.is_error or _FAILURE.search(line.text, function.end())):
        return True
    return bool(_NATIVE_ERROR.search(line.text))
