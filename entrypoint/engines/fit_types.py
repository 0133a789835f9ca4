"""What an engine provides for `fit`: from a demand to flags, and from a start to what it serves."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from entrypoint.core.edits import SetFlag
from entrypoint.planning.draft import Draft


class Given(NamedTuple):
    """What the model and the user's own flags have settled."""

    full_context: int  # the longest that the engine takes for this model
    context: int | None
    gpus: int | None


class Demand(NamedTuple):
    """So many requests at once, each filling a context within these bounds."""

    requests: int
    least: int
    most: int

    @property
    def is_fixed(self) -> bool:
        return self.least == self.most


class Capacity(NamedTuple):
    context: int
    requests: int  # that each fill it
    split: str  # how it is spread; empty on one device
    is_close: bool = False  # the room to spare is within our error
    doubt: str | None = None  # why the sizes are not verified


class Fitter(NamedTuple):
    """Each function takes a draft whose model has been read."""

    counts: Sequence[int]  # of GPUs, that are worth trying
    context_flag: str
    small_cache: tuple[SetFlag, ...]  # these halve the KV cache
    given: Callable[[Draft[Any]], Given]
    # The flags that serve the demand on all the machine's GPUs; None where it does not fit.
    # On a CPU they are only what asks for it, and the rules judge.
    flags: Callable[[Draft[Any], Demand], list[SetFlag] | None]
    capacity: Callable[[Draft[Any], int], Capacity | None]  # `is_close` is for that many requests
