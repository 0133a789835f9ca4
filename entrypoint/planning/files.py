"""One object decides which of a start's files can be read here, and caches what it has read.

A real start can read its whole container. A plan for another machine can read only the model and
the configuration files. `check` has a manifest and none of its files, except perhaps for a copy of
the model, called the stand-in. A reader that asks for more than is available gets `NotHere`.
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
    """A step ends because its files are not available. Any message is logged as not checked."""

    def __init__(self, message: str | None = None, fix: str | None = None) -> None:
        super().__init__(message)
        self.message, self.fix = message, fix


@dataclass
class Answers:
    """This cache lets the steps run many times while each read from storage happens only once."""

    by_question: dict[object, object] = field(default_factory=dict)
    # This is set once storage has missed a deadline. After that, storage is not read again.
    stall: Stalled | None = None


class Files:
    """The base class serves a start that is planned for another machine, with its model here."""

    can_read = True  # The start's model and configuration files can be read.
    is_in_container = False  # The container's other files, programs and ports are here too.
    # The launcher has already waited for KServe's sidecar, so an absent model will not appear.
    has_waited = False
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

    def read_in_time(self, read: Callable[[], T]) -> T:
        """Return the result of `read`, or raise Stalled if it misses the deadline for storage."""
        return read_local(read)

    def ask_storage(self, read: Callable[[], T]) -> T:
        """Run a quick `read` under the deadline. After one has stalled, no other is tried."""
        if self.answers.stall:
            raise self.answers.stall
        try:
            return self.read_in_time(read)
        except Stalled as stall:
            self.answers.stall = stall
            raise

    def read_once(self, question: object, read: Callable[[], T]) -> T:
        """Call `read` once for each `question`, and afterwards repeat its result or its refusal."""
        known = self.answers.by_question
        if question not in known:
            try:
                known[question] = read()
            except (Refusal, Unsized) as problem:
                known[question] = problem
        if isinstance(answer := known[question], Refusal | Unsized):
            raise answer
        return cast(T, answer)

    def ask_once(self, question: object, read: Callable[[], T]) -> T:
        """Call `read` under the deadline for storage, once for each `question`."""
        return self.read_once(question, partial(self.ask_storage, read))

    def locate(self, reference: str, wanted: Format | None = None) -> Local | HubId | Elsewhere:
        """Find a model. The search that chose the engine is reused unless `wanted` affects it."""
        earlier = self.answers.by_question.get((reference, None))
        if earlier and not _depends_on_format(earlier, wanted):
            wanted = None
        return self.ask_once((reference, wanted), partial(search.locate, reference, wanted))

    def is_file(self, path: str) -> bool:
        """Return whether the path is a file. After a stall, return False rather than hang."""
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
        # The hub is reached with `check`'s own variables, so a manifest cannot redirect a token.
        self.hub_env = hub_env
        self.hub_cache = hub_cache  # This folder caches the hub's responses.

    def model_to_read(self, reference: str) -> str:
        if self.stand_in is None:
            raise NotHere(
                f"{reference} is not here, so its files and the memory it needs are not checked",
                "give `check` a local copy with --model PATH, or for a hub id pass --hub",
            )
        return self.stand_in


def _depends_on_format(answer: object, wanted: Format | None) -> bool:
    """Return whether a search for the `wanted` format could differ from this one for any format."""
    if isinstance(answer, Refusal):
        return answer.finding.code == codes.MODEL_AMBIGUOUS
    return isinstance(answer, Local) and answer.format != wanted
