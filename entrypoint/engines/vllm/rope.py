"""--rope-scaling and --rope-theta, for a vLLM that has only --hf-overrides."""

import json
from collections.abc import Iterator

from entrypoint.changes import Change, DropFlag, SetFlag
from entrypoint.engines.vllm.grammar import VllmDraft, release_of
from entrypoint.plan import Finding, error, repair

FLAGS = ("--rope-scaling", "--rope-theta")
OVERRIDES = "--hf-overrides"


def overrides_of(draft: VllmDraft) -> dict[str, object]:
    given = (draft.args.mapping(FLAGS[0]), draft.args.number(FLAGS[1]))
    pairs = zip(("rope_scaling", "rope_theta"), given, strict=True)
    return {key: value for key, value in pairs if value}


def translate_rope(draft: VllmDraft) -> Iterator[Finding]:
    """An override replaces all of RoPE's parameters, so the model's own base must go with it."""
    release, given = release_of(draft), draft.args.find(*FLAGS)
    if given is None or given.name in release.spellings or OVERRIDES not in release.spellings:
        return
    rope = draft.model and draft.model.rope
    cause = f"{release} has no {given.name}"
    lacks = ~release.has_flag(given.name)
    if not rope or given.in_file or not overrides_of(draft):
        example = '{"rope_parameters": {"rope_type": ..., "factor": ..., "rope_theta": ...}}'
        fix = f"pass {OVERRIDES} {example} instead, with the rope_theta of config.json"
        stuck = lacks.unless(
            draft.request.mount, "a real start can read the model, and translate it"
        )
        yield error("args.removed", cause, fix, rests_on=stuck)
        return
    overrides = overrides_of(draft) | {"rope_scaling": rope} | draft.args.mapping(OVERRIDES)
    flag = SetFlag(OVERRIDES, json.dumps(overrides))
    changes: list[Change] = [*map(DropFlag, FLAGS), flag]
    yield repair("args.removed", cause, f"{given} is now {flag}", *changes, rests_on=lacks)
