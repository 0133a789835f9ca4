"""Find out which user this process runs as, and which folders that user may write to."""

import glob
import os
import posixpath
import sys
import tempfile
from collections.abc import Mapping

from entrypoint.machine import folders
from entrypoint.machine.facts import Identity
from entrypoint.machine.mounts import is_on_tmpfs, nearest_existing
from entrypoint.request.settings import read_settings


def read_identity(env: Mapping[str, str]) -> Identity:
    if sys.platform == "win32":
        return Identity()
    import pwd

    uid = os.geteuid()
    try:
        passwd_home = pwd.getpwuid(uid).pw_dir
    except KeyError:
        passwd_home = None
    home = folders.home_of(env, passwd_home)
    caches = folders.cache_folders(env, home)
    volume = read_settings(env).cache
    wanted = [home, volume, env.get("TMPDIR", ""), *folders.TEMPORARY, folders.LAST_RESORT]
    wanted += [*caches.values(), folders.flashinfer_workspace(home)]
    paths = list(dict.fromkeys(posixpath.normpath(path) for path in wanted if path))
    writable = tuple(path for path in paths if can_write(path))
    filled = filter(_has_files, _caches_worth_keeping(caches, home, volume))
    present = filter(os.path.exists, folders.home_files(env, home).values())
    return Identity(
        uid=uid,
        named=passwd_home is not None,
        home=passwd_home,
        passwd_writable=os.access("/etc/passwd", os.W_OK),
        writable=writable,
        unwritable=tuple(path for path in paths if path not in writable),
        readable=(*filled, *present),
        full=tuple(path for path in writable if _is_full(nearest_existing(path))),
        in_memory=tuple(path for path in writable if is_on_tmpfs(nearest_existing(path))),
        no_exec=tuple(path for path in writable if _is_no_exec(nearest_existing(path))),
    )


def _caches_worth_keeping(caches: Mapping[str, str], home: str, volume: str | None) -> list[str]:
    """Return the cache folders that may hold downloaded models or compiled code."""
    paths = [
        caches["HF_HOME"],
        caches["HF_HUB_CACHE"],
        posixpath.join(caches["VLLM_CACHE_ROOT"], folders.COMPILED_GRAPHS),
        posixpath.join(folders.flashinfer_workspace(home), folders.DOWNLOADED_KERNELS),
    ]
    if volume:
        every_build_and_device = folders.kept_folder(glob.escape(volume), "*", "*")
        paths += sorted(
            glob.glob(posixpath.join(every_build_and_device, "*", folders.COMPILED_GRAPHS))
        )
    return paths


def can_write(path: str) -> bool:
    """Return whether the folder `path` can be written to, or can be created.

    This creates a file to find out, because the mode bits do not show a read-only mount.
    """
    try:
        with tempfile.TemporaryFile(dir=nearest_existing(path)):
            return True
    except OSError:
        return False


def _is_full(path: str) -> bool:
    """Return whether the filesystem has too little space for the caches.

    Some network and FUSE mounts report no size, and those do not count as full.
    """
    usage = os.statvfs(path)
    return usage.f_blocks > 0 and usage.f_bavail * usage.f_frsize < folders.ROOM_FOR_CACHES


def _is_no_exec(path: str) -> bool:
    """Return whether the path is on a `noexec` mount, which is Docker's default for --tmpfs."""
    return sys.platform == "linux" and bool(os.statvfs(path).f_flag & os.ST_NOEXEC)


def _has_files(path: str) -> bool:
    try:
        with os.scandir(path) as entries:
            return next(entries, None) is not None
    except OSError:
        return False
