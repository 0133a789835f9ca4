"""Check the files that flags and variables name, other than the model.

This module touches files.
"""

import os
import stat
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from entrypoint.core import codes
from entrypoint.core.certainty import Known
from entrypoint.core.edits import Fix, Reword, StartEdit
from entrypoint.core.finding import Finding, error
from entrypoint.machine.facts import KUBERNETES
from entrypoint.model.facts import Unsized
from entrypoint.planning.draft import AnyDraft
from entrypoint.request.arguments import Option
from entrypoint.rules import model_location

PathKind = Literal["file", "folder", "either"]
Moment = Literal["at once", "after imports", "after loading"]
MOUNT_IT = "mount it, and give its path inside the container rather than on the host"
MOST_NEIGHBOURS = 1000  # At most this many entries of a folder are searched for a misspelt name.


class Named(NamedTuple):
    """This describes a path that an option names, and how the engine uses it."""

    option: Option
    path: str
    kind: PathKind
    is_needed: Known  # This says whether the engine fails without the path.
    holds: str | None = None  # The folder must contain a file of this name.
    read: Moment = "at once"  # This says when the engine reads the path.


class Flaw(NamedTuple):
    """This says what is wrong with a path, and how to fix it."""

    what: str  # This completes the sentence "the path ...".
    fix: str
    meant: str | None = None  # The user may have meant this path.
    is_absence: bool = False
    is_on_volume: bool = False  # Another container may write to the folder that would hold it.


def check_named(draft: AnyDraft, files: Sequence[Named]) -> Iterator[Finding]:
    """Yield an error for each path that is absent, unreadable or of the wrong kind."""
    if not files:
        return
    names = ", ".join(dict.fromkeys(_name_of(file.option) for file in files))
    draft.files.require_container(f"the files of {names} are not here, so they are not checked")
    try:
        flaws = draft.files.ask_storage(lambda: [_find_flaw(file) for file in files])
    except Unsized:  # Slow storage may still answer the engine.
        return
    is_awaited = model_location.is_modelcar(draft.request) and draft.model is None
    for file, flaw in zip(files, flaws, strict=True):
        if flaw:
            named = file.path or "an empty path"
            message = f"{_name_of(file.option)} names {named}, which {flaw.what}"
            fails = file.is_needed.unless(is_awaited, "the modelcar may still provide the file")
            fails = fails.unless(
                _may_yet_appear(draft, file, flaw),
                f"the engine reads the file only {file.read}, and a sidecar may write it by then",
            )
            fix = _fix(file, flaw)
            yield error(codes.ARGS_PATH, message, fix, rests_on=fails, about=_name_of(file.option))


def _may_yet_appear(draft: AnyDraft, file: Named, flaw: Flaw) -> bool:
    """Return whether another container may write the file before the engine reads it.

    The engine's imports take seconds, which is enough time only for a container that starts beside
    this one.
    """
    if file.read == "after imports":
        return draft.machine.platform in KUBERNETES and flaw.is_on_volume and not flaw.meant
    return file.read == "after loading" and flaw.is_absence


def _name_of(option: Option) -> str:
    return option.variable or option.name


def _fix(file: Named, flaw: Flaw) -> Fix:
    if flaw.meant is None:
        return Fix(flaw.fix)
    option = file.option
    if option.in_file or not any(file.path in value for value in option.values):
        return Fix(f"did you mean {flaw.meant}? If not, {flaw.fix}")
    corrected: StartEdit = Reword(
        option.words, tuple(word.replace(file.path, flaw.meant) for word in option.words)
    )
    if option.variable:
        corrected = option.with_value((option.value or "").replace(file.path, flaw.meant))
    return Fix("did you mean ", corrected, f"? If not, {flaw.fix}")


def _find_flaw(file: Named) -> Flaw | None:
    """Return what is wrong with the path, or None if the engine can read it."""
    path = file.path
    denied = Flaw(
        f"UID {os.geteuid()} may not read",
        "make it readable with `chmod a+r`, or in a pod with the volume's defaultMode or fsGroup",
    )
    try:
        is_folder = stat.S_ISDIR(os.stat(path).st_mode)
    except PermissionError:
        return denied
    except (OSError, ValueError):
        return _describe_absence(path)._replace(
            is_absence=bool(path), is_on_volume=_is_on_volume(path)
        )
    if is_folder and file.kind == "file":
        fix = "name a file in it. Docker mounts an empty folder if the host's file is missing"
        return Flaw("is a folder", fix)
    if not is_folder and file.kind == "folder":
        return Flaw(
            "is not a folder", "name the folder that holds it", os.path.dirname(path) or None
        )
    if not os.access(path, os.X_OK if is_folder else os.R_OK, effective_ids=True):
        return denied
    if file.holds and not os.path.exists(os.path.join(path, file.holds)):
        return Flaw(
            f"has no {file.holds}", f"name the folder that holds {file.holds}", is_absence=True
        )
    return None


def _is_on_volume(path: str) -> bool:
    """Return whether the path lies on a mounted volume that another container may write to.

    A ConfigMap or a Secret does not count, because the kubelet fills it before the pod starts.
    """
    folder = os.path.abspath(path)
    while not os.path.ismount(folder):
        folder = os.path.dirname(folder)
    return folder != "/" and not os.path.lexists(os.path.join(folder, "..data"))


def _describe_absence(path: str) -> Flaw:
    if not path:
        return Flaw("is not a file", "set the variable that it comes from, or remove the flag")
    if os.path.islink(path):
        what = f"is a link to {os.readlink(path)}, and that target does not exist here"
        return Flaw(what, "mount the link's target too")
    where = "" if os.path.isabs(path) else f" below the working folder, {os.getcwd()}"
    return Flaw(f"does not exist{where}", MOUNT_IT, _similar_path(path))


def _similar_path(path: str) -> str | None:
    """Return the path in the same folder with the most similar name, or None if none is close."""
    import difflib
    from itertools import islice

    folder, name = os.path.split(path.rstrip("/"))
    try:
        with os.scandir(folder or ".") as listing:
            names = [entry.name for entry in islice(listing, MOST_NEIGHBOURS)]
    except (OSError, ValueError):
        return None
    close = difflib.get_close_matches(name, names, n=1, cutoff=0.8)
    return os.path.join(folder, close[0]) if close else None
