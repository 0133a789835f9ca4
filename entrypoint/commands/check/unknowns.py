"""What a manifest leaves unknown, and what that puts in doubt."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from entrypoint.commands.check.manifests.container import HIDDEN
from entrypoint.commands.check.manifests.known_engines import (
    CONFIG_FLAGS,
    NAME_FLAGS,
    REPO_FLAGS,
    WORDS,
    any_of,
)
from entrypoint.commands.check.start import Start
from entrypoint.core import codes
from entrypoint.core.code_traits import Input
from entrypoint.core.finding import Finding, info
from entrypoint.planning.weighing import Doubt
from entrypoint.request.arguments import POSITIONAL, Arguments, Option

UNKNOWN_MODEL = "<unknown>"
ANY_ARGUMENT = "an argument"
# KServe's servers take the second and the third.
MODEL_FLAGS = ("--model", "--model-id", "--model-dir", *REPO_FLAGS)
# Neither a size nor a refusal depends on the values of these.
_INDIFFERENT = any_of(
    r"--(port|host|api-key|hf-token|model-name|seed|ssl-.*|chat-template.*)",
    *NAME_FLAGS,
    *(words.indifferent_pattern for words in WORDS.values()),
)
# These decide how many workers a pod runs, or may set anything.
_FAR_REACHING = any_of(
    rf"model file|{ANY_ARGUMENT}|^[A-Z_]+$",
    *(words.far_reaching_pattern for words in WORDS.values()),
)
_PARSERS = any_of(*(words.parser_pattern for words in WORDS.values()))


def seen_words(args: Arguments) -> tuple[tuple[str, ...], list[str]]:
    """The words that can be judged, and the flags whose values cannot."""
    seen: list[str] = []
    hidden: list[str] = []
    for at, option in enumerate(args.typed):
        if _is_before_its_value(option, args.typed[at + 1 : at + 2]):
            hidden.append(option.name)
        elif not any(HIDDEN in word for word in option.words):
            seen += option.words
        elif option.name == POSITIONAL and at == 0 and not args.has("--model"):
            seen.append(UNKNOWN_MODEL)
            hidden += ["--model"] if len(args.typed) > 1 else ["--model", ANY_ARGUMENT]
        elif (name := _name_of(option)) in MODEL_FLAGS:
            seen += [name, UNKNOWN_MODEL]
            hidden.append(name)
        else:
            known = list(takewhile(lambda word: HIDDEN not in word, option.words))
            if len(known) > 1:
                seen += known
            else:
                hidden.append(name)
            # After its first value, what we cannot see may be further flags.
            if len(known) > 1 or HIDDEN in option.values[1:]:
                hidden.append(ANY_ARGUMENT)
    return tuple(seen), list(dict.fromkeys(hidden))


def _is_before_its_value(option: Option, following: Sequence[Option]) -> bool:
    """A grammar gives a flag whose value is optional only a value that it recognises."""
    is_bare = option.flag is not None and option.flag.arity == "?" and not option.values
    return is_bare and any(each.words[0].startswith(HIDDEN) for each in following)


def _name_of(option: Option) -> str:
    name, *rest = re.split(r"[\s=]", option.name.strip() or " ")
    if option.name == POSITIONAL or HIDDEN in name or len(rest) > 1:
        return ANY_ARGUMENT
    return name.replace("_", "-")


def bearing_on_size(start: Start, hidden: Sequence[str]) -> list[str]:
    flags = [
        name for name in hidden if name not in MODEL_FLAGS and not _INDIFFERENT.fullmatch(name)
    ]
    return [*flags, *start.hidden_settings]


def doubts_of(start: Start, hidden: Sequence[str], args: Arguments) -> Iterator[Doubt]:
    if start.guess:
        yield Doubt(start.guess)
    if start.variant:
        yield Doubt(start.variant, Input.PARSER | Input.ENGINE_CODE)
    if start.starts_ray:  # the rules for GPUs know which releases look for it
        yield Doubt(
            "the script starts Ray, which may place the workers elsewhere", Input.LOCAL_WORKERS
        )
    if start.container.lacks:
        yield Doubt(f"{start.container.lacks} is not in the input")
    for name in filter(_PARSERS.search, hidden):
        yield Doubt(f"the value of {name} is not in the input", Input.PARSER_FLAGS)
    unseen = [*bearing_on_size(start, hidden), *filter(args.has, CONFIG_FLAGS)]
    # No argument gives an engine a GPU, but one may keep some engines from needing it.
    spared = frozenset([] if WORDS[start.engine].can_avoid_gpu else [codes.GPU_NONE])
    for name in filter(_FAR_REACHING.search, unseen):
        yield Doubt(f"what {name} sets is not in the input", spares=spared)


def of_unnamed_release(finding: Finding) -> Finding:
    """What the newest release has lost, a pinned image may still need."""
    if Input.RELEASE not in finding.code.needs:
        return finding
    message = f"{finding.message}. The image may be older: its tag is not known to name a release"
    if finding.level == "warning":
        return info(codes.MANIFEST_NOT_CHECKED, message)
    return replace(finding, message=message, changes=())
