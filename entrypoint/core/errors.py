"""These errors end one of the launcher's commands with a message and an exit status."""

WRONG_CALL = 2
REFUSED = 78  # This is EX_CONFIG in sysexits.h.


class UsageError(Exception):
    """The launcher itself was called wrongly."""


class PrepareError(Exception):
    """The engine could not be asked, or its answers could not be kept."""


class ProgramError(Exception):
    """The program to exec is absent (127) or not executable (126)."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
