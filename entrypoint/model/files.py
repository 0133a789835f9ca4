"""Read a model's files through one interface, and build the refusals for their common faults."""

import os
import stat
from typing import BinaryIO, NamedTuple, Protocol

from entrypoint.core import codes
from entrypoint.core.certainty import fact, unknown
from entrypoint.core.code_traits import Code
from entrypoint.core.edits import Fix, SetEnv
from entrypoint.core.finding import Refusal, error

MAX_FOLDER_ENTRIES = 100_000
READ = fact("this start reads the file")
DOWNLOAD_AGAIN = "download the file again"


def fault(code: Code, message: str, fix: str | Fix) -> Refusal:
    """Return a certain refusal for a fault in a file that this start reads."""
    return Refusal(error(code, message, fix, rests_on=READ))


class ModelFiles(Protocol):
    """A model's files are read through this, whether they are in a local folder or on the hub."""

    @property
    def remote(self) -> bool: ...

    def names(self) -> list[str]: ...

    def path(self, name: str) -> str:
        """Return the file's name as messages show it."""

    def size(self, name: str) -> int | None:
        """Return the file's size in bytes, or None if it is absent."""

    def open(self, name: str) -> BinaryIO: ...


class Folder(NamedTuple):
    """These files lie in a folder on this machine."""

    folder: str
    remote: bool = False

    def names(self) -> list[str]:
        return [entry.name for entry in entries(self.folder or ".")]

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def size(self, name: str) -> int | None:
        found = status(self.path(name))
        return None if found is None else found.st_size

    def open(self, name: str) -> BinaryIO:
        path = self.path(name)
        found = status(path)
        if found is None:
            raise missing(path)
        if not stat.S_ISREG(found.st_mode):  # Opening a pipe would hang.
            raise fault(
                codes.MODEL_CORRUPT,
                f"{path} is not a regular file",
                "give the path of the model's file",
            )
        try:
            return open(path, "rb")
        except PermissionError:
            raise unreadable(path) from None


def status(path: str) -> os.stat_result | None:
    """Return `os.stat` of a path, or None if it leads nowhere. Refuse if access is denied."""
    try:
        return os.stat(path)
    except PermissionError:
        raise unreadable(path) from None
    except ValueError:  # The name contains a NUL byte.
        return None
    except OSError as failure:
        if isinstance(failure, FileNotFoundError | NotADirectoryError) or not os.path.lexists(path):
            return None
        if os.path.islink(path):  # The link is part of a loop.
            return None
        raise


def entries(folder: str) -> list["os.DirEntry[str]"]:
    """Return a folder's entries sorted by name. Refuse if it is unreadable or has too many."""
    try:
        with os.scandir(folder) as listing:
            found = [
                entry for _, entry in zip(range(MAX_FOLDER_ENTRIES + 1), listing, strict=False)
            ]
    except PermissionError:
        raise unreadable(folder) from None
    if len(found) > MAX_FOLDER_ENTRIES:
        raise past_limit(folder, f"more than {MAX_FOLDER_ENTRIES:,} entries")
    return sorted(found, key=lambda entry: entry.name)


def missing(path: str) -> Refusal:
    """Return the refusal for a path that does not exist or is a broken link."""
    if os.path.islink(path):
        message = f"{path} is a link to {os.readlink(path)}, which does not exist here"
        fix = "mount the link's target too; for a hub cache, mount the folder that holds `blobs`"
        return fault(codes.MODEL_MISSING, message, fix)
    fix = "mount the model, and give its path inside the container rather than on the host"
    return fault(codes.MODEL_MISSING, f"{path} does not exist", fix)


def unreadable(path: str) -> Refusal:
    uid = os.geteuid() if hasattr(os, "geteuid") else "this user"
    fix = "run `chmod -R a+rX` on the model, or run as its owner"
    if any(link.startswith("/proc/") for link in _links_above(path)):
        fix = (
            "the path links into the modelcar's process, so give both containers the same"
            " `runAsUser`"
        )
    return fault(codes.MODEL_UNREADABLE, f"{path} cannot be read by UID {uid}", fix)


def _links_above(path: str) -> list[str]:
    """Return the target of each symbolic link on the way to `path`, including `path` itself."""
    parts = os.path.abspath(path).split(os.sep)
    above = (os.sep.join(parts[:depth]) for depth in range(2, len(parts) + 1))
    return [os.readlink(step) for step in above if os.path.islink(step)]


def past_limit(path: str, what: str, *, impossible: bool = False) -> Refusal:
    """Return the refusal for a file or folder that is too large to be read safely.

    Pass `impossible` if the format or the file's size rules out what was found. Otherwise the limit
    is only the launcher's own, so the refusal is uncertain.
    """
    message = f"{path} has {what}, which no real model has"
    fix = Fix(
        f"{DOWNLOAD_AGAIN}; if it is intact, set ", SetEnv("PREFLIGHT_SKIP", codes.MODEL_LIMIT)
    )
    if impossible:
        return fault(codes.MODEL_LIMIT, message, fix)
    fails = unknown("the limit is the launcher's and not the engine's")
    return Refusal(error(codes.MODEL_LIMIT, message, fix, rests_on=fails))


def truncated(path: str, size: int, needed: int | None = None) -> Refusal:
    """Return the refusal for a file of under `needed` bytes. None means that its header is cut."""
    detail = "ends inside its header" if needed is None else f"its header describes {needed:,}"
    message = f"{path} is truncated: it has {size:,} bytes, and {detail}"
    return fault(
        codes.MODEL_TRUNCATED, message, f"{DOWNLOAD_AGAIN}, and check that the disk has free space"
    )


def corrupt(path: str, cause: str) -> Refusal:
    return fault(codes.MODEL_CORRUPT, f"{path} {cause}", DOWNLOAD_AGAIN)


def reject_impostor(path: str, head: bytes) -> None:
    """Refuse an empty file, a Git LFS pointer or an error page, given the file's first bytes.

    A failed download leaves one of these in place of the real file.
    """
    text = head.lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if not head:
        raise fault(codes.MODEL_EMPTY, f"{path} is empty", DOWNLOAD_AGAIN)
    if text.startswith(b"version https://git-lfs"):
        fix = "run `git lfs pull` in its repository, or download it with `hf download`"
        raise fault(
            codes.MODEL_LFS_POINTER, f"{path} is a Git LFS pointer, not the file itself", fix
        )
    pages = (b"<!doctype", b"<html", b"<?xml", b"<head", b'{"error"', b"entry not found")
    if text.startswith((*pages, b"access to model", b"invalid username", b"repository not found")):
        fix = f"{DOWNLOAD_AGAIN} from its /resolve/ URL, with a token if the model is gated"
        raise fault(
            codes.MODEL_ERROR_PAGE, f"{path} is a saved web or error page, not a model", fix
        )


def listed(names: list[str], most: int = 5) -> str:
    """Join the first `most` names for a message, and count the rest."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
