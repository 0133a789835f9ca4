"""Apply the model file's values, below everything else that the user set."""

from collections.abc import Iterable, Iterator

from entrypoint.core import codes
from entrypoint.core.edits import SetFlag
from entrypoint.core.finding import Finding, change, info
from entrypoint.planning.draft import AnyDraft


def apply_flags(draft: AnyDraft, flags: Iterable[tuple[SetFlag, str]]) -> Iterator[Finding]:
    """Each flag comes with the file and line that asked for it."""
    for flag, where in flags:
        known = draft.args.grammar.flag(flag.name)
        given = draft.args.find(known.name if known else flag.name)
        if given is None:
            yield change(codes.CONFIG_APPLIED, f"{flag} from {where}", flag)
        elif given.values != flag.words[1:]:
            yield info(codes.CONFIG_OVERRIDDEN, f"{given} wins over {flag} from {where}")
