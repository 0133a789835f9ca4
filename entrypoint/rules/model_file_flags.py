"""Apply the model file's values, unless the user set the same flags in some other way."""

from collections.abc import Iterable, Iterator

from entrypoint.core import codes
from entrypoint.core.edits import SetFlag
from entrypoint.core.finding import Finding, change, info
from entrypoint.planning.draft import AnyDraft


def apply_flags(draft: AnyDraft, flags: Iterable[tuple[SetFlag, str]]) -> Iterator[Finding]:
    """Add each flag that is not set yet. Each comes with the file and line that asked for it."""
    for flag, where in flags:
        known = draft.args.grammar.flag(flag.name)
        given = draft.args.find(known.name if known else flag.name)
        if given is None:
            yield change(codes.CONFIG_APPLIED, f"{flag} from {where}", flag, about=flag.name)
        elif given.values != flag.words[1:]:
            yield info(codes.CONFIG_OVERRIDDEN, f"{given} overrides {flag} from {where}")
