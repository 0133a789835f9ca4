"""These errors end one of the launcher's commands with a message and an exit status."""

WRONG_CALL = 2
REFUSED = 78  # This is EX_CONFIG in sysexits.h.


class UsageError(Exception):
    """The launcher's own arguments or PREFLIGHT_ variables are wrong."""


class PrepareError(Exception):
    """`prepare` could not query the engine, or could not save the answers."""


class ProgramError(Exception):
    """The launcher must exit with `status`, usually because it cannot exec a program.

    As in a shell, the status is 127 if the program is missing, and 126 if it is not executable.
    """

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
