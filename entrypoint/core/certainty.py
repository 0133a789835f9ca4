"""An answer is yes, no or unknown, and it carries the reasons for that."""

from dataclasses import dataclass, replace
from typing import NoReturn


@dataclass(frozen=True)
class Known:
    """An answer has no truth value, so each use must say what it does if it is unknown."""

    answer: bool | None
    reasons: tuple[str, ...]  # These say how we know, or why we do not.
    guess: bool = False  # This counts only if the answer is unknown.
    is_presumed: bool = False  # The guess is what the nearest checked release does.

    @property
    def basis(self) -> str:
        """Return the reasons as one text, for a message."""
        return "; ".join(self.reasons)

    @property
    def yes(self) -> bool:
        return self.answer is True

    @property
    def no(self) -> bool:
        return self.answer is False

    @property
    def likely(self) -> bool:
        """Return the answer or the guess. It suits an estimate, never a refusal or an overwrite."""
        return self.guess if self.answer is None else self.answer

    @property
    def is_ruled_out(self) -> bool:
        """Return whether the answer is no, here or in the nearest checked release.

        A limit that a checked release has lifted stays lifted in newer ones, so nothing warns
        of it there.
        """
        return self.no or (self.is_presumed and not self.guess)

    def unless(self, doubt: object, reason: str) -> "Known":
        """Turn a yes into unknown where there is that doubt. A doubt never weakens a no."""
        return unknown(reason, True) if doubt and self.yes else self

    def presumed(self, reason: str) -> "Known":
        """Carry this answer over to a release that was not checked, where it is only a guess."""
        if self.answer is None:
            return self
        return Known(None, (reason,), self.answer, is_presumed=True)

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
                return Known(None, side.reasons, self.likely and other.likely)
        return Known(True, tuple(dict.fromkeys(self.reasons + other.reasons)))

    def __or__(self, other: "Known") -> "Known":
        return ~(~self & ~other)

    def __bool__(self) -> NoReturn:
        raise TypeError("say .yes, .no or .likely")


def fact(basis: str, holds: bool = True) -> Known:
    return Known(holds, (basis,))


def unknown(reason: str, guess: bool = False) -> Known:
    return Known(None, (reason,), guess)
