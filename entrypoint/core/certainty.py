"""Yes, no or unknown, with what the answer rests on."""

from dataclasses import dataclass, replace
from typing import NoReturn


@dataclass(frozen=True)
class Known:
    """It has no truth value, so that each use must say what it does with unknown."""

    answer: bool | None
    basis: str  # how we know; or why we do not
    guess: bool = False  # where unknown
    is_presumed: bool = False  # The guess is what the nearest checked release does.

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

    @property
    def is_ruled_out(self) -> bool:
        """Whether it is no, or is no in the nearest checked release.

        A limit that a checked release has lifted stays lifted in newer ones, so nothing warns
        of it there.
        """
        return self.no or (self.is_presumed and not self.guess)

    def unless(self, doubt: object, reason: str) -> "Known":
        """Turn a yes into unknown where there is that doubt. A doubt never weakens a no."""
        return unknown(reason, True) if doubt and self.yes else self

    def presumed(self, reason: str) -> "Known":
        """Carry this answer over to a release that was not checked, where it is only a guess."""
        return self if self.answer is None else Known(None, reason, self.answer, is_presumed=True)

    def __invert__(self) -> "Known":
        answer = None if self.answer is None else not self.answer
        return replace(self, answer=answer, guess=not self.guess)

    def __and__(self, other: "Known") -> "Known":
        for side in (self, other):
            if side.no:
                return side
        for side in (self, other):
            if side.is_ruled_out:
                return side
        for side in (self, other):
            if side.answer is None:
                return unknown(side.basis, self.likely and other.likely)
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
