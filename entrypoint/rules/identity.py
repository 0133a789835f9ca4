"""Provide a usable USER, HOME, TMPDIR and caches for a nameless UID or a read-only root."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from entrypoint.core import codes
from entrypoint.core.certainty import fact
from entrypoint.core.edits import Change, LaunchTask, MakeFolder, SetEnv
from entrypoint.core.finding import Finding, change, info, repair, warning
from entrypoint.machine import folders
from entrypoint.machine.moved_folders import link_contents
from entrypoint.planning.draft import AnyDraft
from entrypoint.rules import platform_fixes

USER_VARIABLES = ("LOGNAME", "USER", "LNAME", "USERNAME")  # getpass.getuser() tries these.
STAND_IN_USER = "vllm"
TESTED = fact("the folders were tested for writing")


def home_folder(draft: AnyDraft) -> str:
    return folders.home_of(draft.env, draft.machine.identity.home)


def _can_write(draft: AnyDraft, path: str) -> bool | None:
    return draft.machine.identity.can_write(path)


def _scratch_folder(draft: AnyDraft) -> str | None:
    """Return a writable folder, or None if there is none.

    A folder that can hold compiled code is preferred, and /dev/shm is the last resort.
    """
    identity = draft.machine.identity
    usual = [draft.env.get("TMPDIR"), *folders.TEMPORARY, home_folder(draft)]
    places = [path for path in usual if path and identity.can_write(path)]
    if places and (volume := draft.request.settings.cache) and identity.can_write(volume):
        places.append(volume)
    others = sorted(identity.writable or (), key=lambda path: path.startswith(folders.LAST_RESORT))
    return min(places or others, key=identity.is_no_exec, default=None)


def _link_task(variable: str, old: str, new: str, written: Sequence[str]) -> LaunchTask:
    """Return a task that links the contents of `old` into `new`, so that they stay readable.

    If the links cannot be made, the change to `variable` is undone.
    """
    links = partial(link_contents, old, new, written)
    return LaunchTask(f"link the contents of {old} into {new}", links, (variable,))


def provide_tmpdir(draft: AnyDraft) -> Iterator[Finding]:
    candidates = [draft.env.get("TMPDIR"), *folders.TEMPORARY]
    if any(path and _can_write(draft, path) is not False for path in candidates):
        return
    fix = platform_fixes.writable_volume(draft.machine, "/tmp")
    if scratch := _scratch_folder(draft):
        changes = (SetEnv("TMPDIR", scratch), MakeFolder(scratch))
        cause = "no temporary folder is writable"
        yield repair(
            codes.IDENTITY_TMPDIR,
            cause,
            f"TMPDIR={scratch}",
            *changes,
            rests_on=TESTED,
            fix=fix,
            about="TMPDIR",
        )
    else:
        # Python also tries the working directory, and TEMP and TMP.
        yield warning(
            codes.IDENTITY_TMPDIR, "the engine needs a writable folder, but there is none", fix
        )


def provide_user(draft: AnyDraft) -> Iterator[Finding]:
    identity = draft.machine.identity
    if identity.named is False and not any(map(draft.env.get, USER_VARIABLES)):
        reason = f"UID {identity.uid} has no passwd entry, and torch needs a user name"
        message = f"USER={STAND_IN_USER}: {reason}"
        yield change(codes.IDENTITY_USER, message, SetEnv("USER", STAND_IN_USER), about="USER")


def provide_home(draft: AnyDraft) -> Iterator[Finding]:
    """Move HOME to a writable folder, and keep the caches and files of the old one in use."""
    identity, home, scratch = draft.machine.identity, home_folder(draft), _scratch_folder(draft)
    # With neither HOME nor a passwd entry, Python does not expand `~`.
    has_no_home = identity.named is False and not draft.env.get("HOME")
    is_home_unknown = identity.named and not identity.home and not draft.env.get("HOME")
    if scratch is None or is_home_unknown or (_can_write(draft, home) and not has_no_home):
        return
    new_home = posixpath.join(
        scratch, f"home-{identity.uid}" if identity.uid is not None else "home"
    )
    changes: list[Change] = [SetEnv("HOME", new_home), MakeFolder(new_home)]
    kept = dict(_caches_to_keep(draft, home, new_home))
    kept |= _files_to_keep(draft, home, folders.home_files({**draft.env, **kept}, new_home))
    changes += [SetEnv(name, path) for name, path in kept.items()]
    if not has_no_home:
        written = folders.written_folders(draft.env, home)
        changes.append(_link_task("HOME", home, new_home, written))
    keeping = "".join(f"; {name}={path} stays in use" for name, path in kept.items())
    cause = "HOME is unset" if has_no_home else f"{home} is not writable"
    tested = TESTED.unless(
        not has_no_home and _can_write(draft, home) is None, f"{home} was not tested for writing"
    )
    yield repair(
        codes.IDENTITY_HOME,
        cause,
        f"HOME={new_home}{keeping}",
        *changes,
        rests_on=tested,
        about=("HOME", *kept),
    )


def _caches_to_keep(draft: AnyDraft, home: str, new_home: str) -> Iterator[tuple[str, str]]:
    """Yield the variable and the path of each cache that a new HOME would leave behind.

    A cache is kept if it is writable, as a mounted one may be, or if it holds models.
    """
    before = folders.cache_folders(draft.env, home)
    env = dict(draft.env)
    for name, path in before.items():
        holds_models = name == "HF_HUB_CACHE" and path in draft.machine.identity.readable
        moves = folders.cache_folders(env, new_home)[name] != path
        if moves and (holds_models or _can_write(draft, path)):
            env[name] = path
            yield name, path
    workspace = folders.flashinfer_workspace(home)
    if "FLASHINFER_WORKSPACE_BASE" not in env and _can_write(draft, workspace):
        yield "FLASHINFER_WORKSPACE_BASE", home


def _files_to_keep(draft: AnyDraft, home: str, after: Mapping[str, str]) -> dict[str, str]:
    """Return the files below the old HOME that the engine would no longer find, by variable."""
    before, readable = folders.home_files(draft.env, home), draft.machine.identity.readable
    return {name: path for name, path in before.items() if path in readable and path != after[name]}


def redirect_caches(draft: AnyDraft) -> Iterator[Finding]:
    """Move each cache that is not writable into a scratch folder.

    Such a cache is a mount that root owns, or has a variable that points into the read-only image.
    """
    scratch, home = _scratch_folder(draft), home_folder(draft)
    if scratch is None or not _can_write(draft, home):
        return
    env, moved = dict(draft.env), {}
    changes: list[Change] = []
    for name in [*folders.cache_folders(env, home), "FLASHINFER_WORKSPACE_BASE"]:
        path = folders.cache_folders(env, home).get(name, home)
        holds_models = name.startswith("HF_") and path in draft.machine.identity.readable
        old = _written_folder(name, path)
        if name == "XDG_CACHE_HOME" or holds_models or _can_write(draft, old) is not False:
            continue
        written = folders.written_folders(env, home)
        env[name] = posixpath.join(scratch, f"cache-{draft.machine.identity.uid}", name.lower())
        moved[name] = old
        new = _written_folder(name, env[name])
        changes += [SetEnv(name, env[name]), MakeFolder(env[name])]
        changes.append(_link_task(name, old, new, written))
    if moved:
        message = (
            f"{', '.join(sorted(set(moved.values())))} cannot be written, so the launcher"
            f" moved {', '.join(moved)} below {scratch}"
        )
        fix = (
            "make the mount writable for this UID (in a pod, with fsGroup), so that the cache"
            " survives restarts"
        )
        yield replace(
            warning(codes.IDENTITY_CACHE, message, fix, about=moved.keys()),
            changes=tuple(changes),
            rests_on=TESTED,
        )


def _written_folder(variable: str, path: str) -> str:
    """Return the folder that is written to when this variable has the value `path`."""
    return folders.flashinfer_workspace(path) if variable.startswith("FLASHINFER") else path


def describe_identity(draft: AnyDraft) -> Iterator[Finding]:
    identity = draft.machine.identity
    if identity.named is False:
        passwd = {True: "writable, and left alone", False: "read-only", None: "left alone"}
        user = next(filter(None, map(draft.env.get, USER_VARIABLES)), "unset")
        message = (
            f"UID {identity.uid} has no name and /etc/passwd is {passwd[identity.passwd_writable]}"
        )
        yield info(codes.IDENTITY, f"{message}; HOME={home_folder(draft)} USER={user}")


IDENTITY_RULES = (provide_tmpdir, provide_user, provide_home, redirect_caches, describe_identity)
