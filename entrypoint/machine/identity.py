"""Who we are, and where we may write."""

import os
import posixpath
import sys
import tempfile
from collections.abc import Mapping

from entrypoint.machine import folders
from entrypoint.machine.facts import Identity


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
    wanted = [home, env.get("TMPDIR", ""), *folders.TEMPORARY, folders.LAST_RESORT]
    wanted += [*caches.values(), folders.flashinfer_workspace(home)]
    paths = list(dict.fromkeys(posixpath.normpath(path) for path in wanted if path))
    writable = tuple(path for path in paths if can_write(path))
    return Identity(
        uid=uid,
        named=passwd_home is not None,
        home=passwd_home,
        passwd_writable=os.access("/etc/passwd", os.W_OK),
        writable=writable,
        unwritable=tuple(path for path in paths if path not in writable),
        readable=tuple(caches[n] for n in ("HF_HOME", "HF_HUB_CACHE") if _has_files(caches[n])),
    )


def can_write(path: str) -> bool:
    """Whether `path` can be written to, or created. Mode bits alone miss read-only mounts."""
    path = os.path.abspath(path)
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    try:
        with tempfile.TemporaryFile(dir=path):
            return True
    except OSError:
        return False


def _has_files(path: str) -> bool:
    try:
        with os.scandir(path) as entries:
            return next(entries, None) is not None
    except OSError:
        return False
