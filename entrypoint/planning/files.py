"""One object decides which of a start's files can be read here, and remembers what it read.

A real start can reach its whole container. A plan for a described machine can read only the model
and the configuration files. `check` has a manifest and none of its files, except for a model that
may stand in. A reader that asks for more than is here gets `NotHere`.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar, cast

from entrypoint.core import codes
from entrypoint.core.finding import Refusal
from entrypoint.model import search
from entrypoint.model.access import Stalled, read_local
from entrypoint.model.facts import Unsized
from entrypoint.model.search import Elsewhere, Format, HubId, Local

T = TypeVar("T")


class NotHere(Exception):
    """The step ends. If there is a message, the rule runner reports it as "not checked"."""

    def __init__(self, message: str | None = None, fix: str | None = None) -> None:
        super().__init__(message)
        self.message, self.fix = message, fix


@dataclass
class Answers:
    """Storage is asked each question once, although the rules may run many times."""

    by_question: dict[object, object] = field(default_factory=dict)
    stall: Stalled | None = None  # Storage that has missed a deadline is not asked again.


class Files:
    """These files lie on this machine, and the start is planned for a described one."""

    can_read = True  # The model and the configuration files that the start names are here.
    is_in_container = False  # The container's other files, programs and ports are here too.
    has_waited = False  # A launch has given a modelcar its time, so an absent model is missing.
    is_beside_engine = False  # This is a dry run in a container whose engine is running.

    def __init__(self, answers: Answers | None = None) -> None:
        self.answers = answers or Answers()

    def require_readable(self, unchecked: str | None = None) -> None:
        """End the step unless the start's own model and configuration files can be read."""
        if not self.can_read:
            raise NotHere(unchecked)

    def require_container(self, unchecked: str | None = None) -> None:
        """End the step unless it runs in the start's own container."""
        if not self.is_in_container:
            raise NotHere(unchecked)

    def model_to_read(self, reference: str) -> str:
        """Return the path or the hub id from which to read the model that the start names."""
        return reference

    def ask_storage(self, look: Callable[[], T]) -> T:
        """Run `look` under the deadline for storage."""
        if self.answers.stall:
            raise self.answers.stall
        try:
            return read_local(look)
        except Stalled as stall:
            self.answers.stall = stall
            raise

    def read_once(self, question: object, read: Callable[[], T]) -> T:
        """Return what `read` returned for this question before, or raise what it raised."""
        known = self.answers.by_question
        if question not in known:
            try:
                known[question] = read()
            except (Refusal, Unsized) as problem:
                known[question] = problem
        if isinstance(answer := known[question], Refusal | Unsized):
            raise answer
        return cast(T, answer)

    def ask_once(self, question: object, look: Callable[[], T]) -> T:
        """Run `look` under the deadline for storage, unless the question was asked before."""
        return self.read_once(question, partial(self.ask_storage, look))

    def locate(self, reference: str, wanted: Format | None = None) -> Local | HubId | Elsewhere:
        """Find a model, reusing the search that chose the engine if the format changes nothing."""
        earlier = self.answers.by_question.get((reference, None))
        if earlier and not _depends_on_format(earlier, wanted):
            wanted = None
        return self.ask_once((reference, wanted), partial(search.locate, reference, wanted))

    def is_file(self, path: str) -> bool:
        """Return False on storage that has stalled, because asking it would hang."""
        return not self.answers.stall and os.path.exists(path) and not os.path.isdir(path)


class ContainerFiles(Files):
    """These are the files of the container that the launcher runs in."""

    is_in_container = True


class ManifestFiles(Files):
    """A manifest's container does not exist yet, so only a stand-in for its model can be read."""

    can_read = False

    def __init__(
        self,
        stand_in: str | None,
        hub_env: Mapping[str, str],
        hub_cache: str | None,
        answers: Answers,
    ) -> None:
        super().__init__(answers)
        self.stand_in = stand_in  # This is a local path or a hub id.
        # The hub is reached with `check`'s own variables, so a manifest cannot say where tokens go.
        self.hub_env = hub_env
        self.hub_cache = hub_cache  # This folder keeps the hub's answers.

    def model_to_read(self, reference: str) -> str:
        if self.stand_in is None:
            raise NotHere(
                f"{reference} is not here, so its files and the memory it needs are not checked",
                "give `check` a local copy with --model PATH, or for a hub id pass --hub",
            )
        return self.stand_in


def _depends_on_format(answer: object, wanted: Format | None) -> bool:
    if isinstance(answer, Refusal):
        return answer.finding.code == codes.MODEL_AMBIGUOUS
    return isinstance(answer, Local) and answer.format != wanted
