"""A usable USER, HOME, TMPDIR and caches, for a nameless UID or a read-only root."""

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

USER_VARIABLES = ("LOGNAME", "USER", "LNAME", "USERNAME")  # what getpass.getuser() tries
STAND_IN_USER = "vllm"
TRIED = fact("the folders were tried")


def home_folder(draft: AnyDraft) -> str:
    return folders.home_of(draft.env, draft.machine.identity.home)


def _can_write(draft: AnyDraft, path: str) -> bool | None:
    return draft.machine.identity.can_write(path)


def _scratch(draft: AnyDraft) -> str | None:
    """Return a writable folder: one that can hold compiled code, and on disk, if there is one."""
    identity = draft.machine.identity
    usual = [draft.env.get("TMPDIR"), *folders.TEMPORARY, home_folder(draft)]
    places = [path for path in usual if path and identity.can_write(path)]
    if places and (volume := draft.request.settings.cache) and identity.can_write(volume):
        places.append(volume)
    others = sorted(identity.writable or (), key=lambda path: path.startswith(folders.LAST_RESORT))
    return min(places or others, key=identity.is_no_exec, default=None)


def _keep_readable(variable: str, old: str, new: str, written: Sequence[str]) -> LaunchTask:
    """The variable is taken back if the links cannot be made."""
    links = partial(link_contents, old, new, written)
    return LaunchTask(f"link the contents of {old} into {new}", links, (variable,))


def provide_tmpdir(draft: AnyDraft) -> Iterator[Finding]:
    tried = [draft.env.get("TMPDIR"), *folders.TEMPORARY]
    if any(path and _can_write(draft, path) is not False for path in tried):
        return
    fix = platform_fixes.writable_volume(draft.machine, "/tmp")
    if scratch := _scratch(draft):
        changes = (SetEnv("TMPDIR", scratch), MakeFolder(scratch))
        cause = "no temporary folder is writable"
        yield repair(
            codes.IDENTITY_TMPDIR, cause, f"TMPDIR={scratch}", *changes, rests_on=TRIED, fix=fix
        )
    else:
        # Python also tries the working directory, and TEMP and TMP.
        yield warning(codes.IDENTITY_TMPDIR, "no folder is writable, and the engine needs one", fix)


def provide_user(draft: AnyDraft) -> Iterator[Finding]:
    identity = draft.machine.identity
    if identity.named is False and not any(map(draft.env.get, USER_VARIABLES)):
        message = (
            f"USER={STAND_IN_USER}: UID {identity.uid} has no passwd entry, and torch looks one up"
        )
        yield change(codes.IDENTITY_USER, message, SetEnv("USER", STAND_IN_USER))


def provide_home(draft: AnyDraft) -> Iterator[Finding]:
    identity, home, scratch = draft.machine.identity, home_folder(draft), _scratch(draft)
    # With neither HOME nor a passwd entry, Python leaves `~` as it is.
    homeless = identity.named is False and not draft.env.get("HOME")
    unseen = identity.named and not identity.home and not draft.env.get("HOME")
    if scratch is None or unseen or (_can_write(draft, home) and not homeless):
        return
    new_home = posixpath.join(
        scratch, f"home-{identity.uid}" if identity.uid is not None else "home"
    )
    changes: list[Change] = [SetEnv("HOME", new_home), MakeFolder(new_home)]
    kept = dict(_caches_to_keep(draft, home, new_home))
    kept |= _files_to_keep(draft, home, folders.home_files({**draft.env, **kept}, new_home))
    changes += [SetEnv(name, path) for name, path in kept.items()]
    if not homeless:
        written = folders.written_folders(draft.env, home)
        changes.append(_keep_readable("HOME", home, new_home, written))
    keeping = "".join(f"; {name}={path} stays in use" for name, path in kept.items())
    cause = "HOME is unset" if homeless else f"{home} is not writable"
    tried = TRIED.unless(not homeless and _can_write(draft, home) is None, f"{home} was not tried")
    yield repair(codes.IDENTITY_HOME, cause, f"HOME={new_home}{keeping}", *changes, rests_on=tried)


def _caches_to_keep(draft: AnyDraft, home: str, new_home: str) -> Iterator[tuple[str, str]]:
    """Mounted caches below the old HOME, which a new one would abandon."""
    before = folders.cache_folders(draft.env, home)
    env = dict(draft.env)
    for name, path in before.items():
        holds_models = name == "HF_HUB_CACHE" and path in draft.machine.identity.readable
        moves = folders.cache_folders(env, new_home)[name] != path
        if moves and (holds_models or _can_write(draft, path)):
            env[name] = path
            yield name, path
    if "FLASHINFER_WORKSPACE_BASE" not in env and _can_write(
        draft, folders.flashinfer_workspace(home)
    ):
        yield "FLASHINFER_WORKSPACE_BASE", home


def _files_to_keep(draft: AnyDraft, home: str, after: Mapping[str, str]) -> dict[str, str]:
    """Those below the old HOME that the engine would no longer find."""
    before, readable = folders.home_files(draft.env, home), draft.machine.identity.readable
    return {name: path for name, path in before.items() if path in readable and path != after[name]}


def redirect_caches(draft: AnyDraft) -> Iterator[Finding]:
    """A mount that root owns, or a variable that points at the read-only image."""
    scratch, home = _scratch(draft), home_folder(draft)
    if scratch is None or not _can_write(draft, home):
        return
    env, moved = dict(draft.env), {}
    changes: list[Change] = []
    for name in [*folders.cache_folders(env, home), "FLASHINFER_WORKSPACE_BASE"]:
        path = folders.cache_folders(env, home).get(name, home)
        holds_models = name.startswith("HF_") and path in draft.machine.identity.readable
        old = _written_below(name, path)
        if name == "XDG_CACHE_HOME" or holds_models or _can_write(draft, old) is not False:
            continue
        written = folders.written_folders(env, home)
        env[name] = posixpath.join(scratch, f"cache-{draft.machine.identity.uid}", name.lower())
        moved[name] = old
        new = _written_below(name, env[name])
        changes += [SetEnv(name, env[name]), MakeFolder(env[name])]
        changes.append(_keep_readable(name, old, new, written))
    if moved:
        message = (
            f"{', '.join(sorted(set(moved.values())))} cannot be written; moved {', '.join(moved)}"
            f" below {scratch}"
        )
        fix = (
            "make the mount writable for this UID (in a pod, with fsGroup), so that it survives"
            " restarts"
        )
        yield replace(
            warning(codes.IDENTITY_CACHE, message, fix), changes=tuple(changes), rests_on=TRIED
        )


def _written_below(variable: str, path: str) -> str:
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
