"""Yes, no or unknown, with what the answer rests on."""

from dataclasses import dataclass, replace
from typing import NoReturn


@dataclass(frozen=True)
class Known:
    """It has no truth value, so that each use must say what it does with unknown."""

    answer: bool | None
    basis: str  # how we know; or why we do not
    guess: bool = False  # where unknown

    @property
    def yes(self) -> bool:
        return self.answer is True

    @property
    def no(self) -> bool:
        return self.answer is False

    @property
    def likely(self) -> bool:
        """Enough for an estimate, and never for a refusal or an overwrite."""
        return self.guess if self.answer is None else self.answer

    def unless(self, doubt: object, reason: str) -> "Known":
        """Unknown where there is that doubt."""
        return unknown(reason, self.likely) if doubt and self.answer is not None else self

    def __invert__(self) -> "Known":
        answer = None if self.answer is None else not self.answer
        return replace(self, answer=answer, guess=not self.guess)

    def __and__(self, other: "Known") -> "Known":
        for side in (self, other):
            if side.no:
                return side
        for side in (self, other):
            if side.answer is None:
                return replace(side, guess=self.likely and other.likely)
        bases = dict.fromkeys(f"{self.basis}; {other.basis}".split("; "))
        return fact("; ".join(bases))

    def __or__(self, other: "Known") -> "Known":
        return ~(~self & ~other)

    def __bool__(self) -> NoReturn:
        raise TypeError("say .yes, .no or .likely")


def fact(basis: str, holds: bool = True) -> Known:
    return Known(holds, basis)


def unknown(reason: str, guess: bool = False) -> Known:
    return Known(None, reason, guess)
