"""Turn a finding's fix into edits of the manifest, and find the line that it is about."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace

from entrypoint.commands.check.edits import fields
from entrypoint.commands.check.edits.arguments import ArgumentEditor, differences
from entrypoint.commands.check.edits.patch import Edit, NotEditable
from entrypoint.commands.check.manifests.node import Node
from entrypoint.commands.check.planning import Checked
from entrypoint.core import codes
from entrypoint.core.code_traits import Input, Role
from entrypoint.core.edits import (
    Action,
    Change,
    DropFlag,
    MountEmptyDir,
    Reword,
    SetEnv,
    SetField,
    SetFlag,
    UnsetEnv,
)
from entrypoint.core.finding import Finding
from entrypoint.request.arguments import Arguments
from entrypoint.util.masking import Secrets, mask


def edits_for(finding: Finding, result: Checked) -> list[Edit]:
    """Return the edits for the launcher's own repair, or else for the fix's first alternative.

    The edits apply together and in order, so the list is empty if one of them cannot be made. It is
    also empty if an edit would show a secret: a mask cannot stand in for it, because a user who
    pasted the edit would make the mask their key. If only a patch would hold a secret, the edits
    come without patches.
    """
    edits, secrets = _wanted_edits(finding, result), result.plan.secrets
    if any(_holds_secret(edit.yaml or "", secrets) for edit in edits):
        return []
    if any(mask(edit.action, ()) != edit.action for edit in edits):
        return []
    values = [operation.get("value", "") for edit in edits for operation in edit.patch or ()]
    texts = [value if isinstance(value, str) else json.dumps(value) for value in values]
    if any(edit.patch is None for edit in edits) or any(
        _holds_secret(text, secrets) for text in texts
    ):
        return [replace(edit, patch=None) for edit in edits]
    return edits


def _holds_secret(text: str, secrets: Secrets) -> bool:
    return mask(text, secrets, is_foreign=True) != text


def _wanted_edits(finding: Finding, result: Checked) -> list[Edit]:
    """Return the finding's edits, before they are searched for secrets."""
    if result.draft is None or (finding.level == "info" and Role.ADVICE not in finding.code.role):
        return []
    # A container that already requests enough memory needs no edit.
    if (result.container.reserved or 0) >= (finding.numbers.get("request") or math.inf):
        return []
    args = result.draft.args
    try:
        if finding.level == "change":
            # A variant of the engine may still need a flag that the engine's release has dropped.
            is_repair = not result.start.variant and _overwrites(finding.changes, result, args)
            return _edits(finding.changes, result, args) if is_repair else []
        if finding.code == codes.MANIFEST_BYPASS and finding.fix:
            (reword,) = finding.fix.actions
            assert isinstance(reword, Reword)
            return ArgumentEditor(result.start, args).prefix(reword.old, reword.new[0])
        if finding.fix is None or not finding.fix.actions:
            return []
        return _edits(finding.withheld or finding.fix.actions, result, args)
    except NotEditable:
        return []


def _overwrites(changes: Sequence[Change], result: Checked, args: Arguments) -> bool:
    """Say whether the changes replace or remove something that the manifest sets.

    A setting that is only added depends on the pod, and is better left to the launcher at each
    start.
    """
    names = {change.name for change in changes if isinstance(change, SetEnv | UnsetEnv)}
    return bool(names & set(result.start.env)) or any(old for old, _ in differences(args, changes))


def _edits(actions: Sequence[Action | Change], result: Checked, args: Arguments) -> list[Edit]:
    flags = [each for each in actions if isinstance(each, SetFlag | DropFlag | Reword)]
    typed = {option.words for option in args.typed}
    if any(isinstance(each, Reword) and each.old and each.old not in typed for each in flags):
        raise NotEditable  # The change applies to the result of an earlier repair.
    edits = ArgumentEditor(result.start, args).edits(flags) if flags else []
    variables = [each for each in actions if isinstance(each, SetEnv | UnsetEnv)]
    edits += fields.variable_edits(result.start, variables)
    for action in actions:
        if isinstance(action, SetField):
            edits += fields.field_edits(result.container, action)
        elif isinstance(action, MountEmptyDir):
            edits += fields.mount_edits(result.container, action)
    return edits


def place_of(finding: Finding, result: Checked, edits: Sequence[Edit]) -> Node:
    """Return the flag or variable that a finding is about, or its first edit, or the container."""
    if result.draft is not None and finding.level != "info":
        editor = ArgumentEditor(result.start, result.draft.args)
        for name in finding.about:
            node = editor.find(name) if name[0] == "-" else result.container.variables.get(name)
            if node is not None:
                return node
        if Input.PARSER in finding.code.needs and not edits and (words := editor.holder):
            return words
    return edits[0].node if edits else result.container.node
