"""A finding's code says what the finding depends on, and what happens if it is ignored.

Other parts ask a code for these traits, so none of them has to keep a list of codes.
"""

from enum import Enum, Flag, auto


class Input(Flag):
    """These are the inputs that a finding can depend on, and that may be unknown or may change."""

    NONE = 0
    PARSER = auto()  # The stock engine's argument parser reads the command. A fork's may differ.
    ENGINE_CODE = auto()  # The stock engine reads the variables and loads the model.
    RELEASE = auto()  # The engine is a release that has dropped a flag or a variable.
    PARSER_FLAGS = auto()  # The values of flags such as --tool-call-parser are known.
    FOLDER_LAYOUT = auto()  # The engine looks for the same model files as the checked releases do.
    CARD = auto()  # The GPU is the card that we take it for.
    VISIBLE_GPUS = auto()  # The container sees only the GPUs that we know of.
    GPU_COUNT = auto()  # The number of GPUs is known.
    LOCAL_WORKERS = auto()  # The engine's workers run in this container.
    OUR_SIZES = auto()  # The start has the context and the cache sizes that we chose.


class Effect(Enum):
    """This is what happens to a start that goes ahead although a finding was ignored."""

    FAILS = auto()  # Without the change, the engine stops or serves no model.
    MAY_FAIL = auto()  # The change averts a failure that only some releases and models have.
    BY_LEVEL = (
        auto()
    )  # An error stops it, a warning or a repair may, and an addition only tunes it.
    HARMLESS = auto()  # The start loses speed or a feature at most, unless the finding is an error.


class Role(Flag):
    """These are the special parts that a few findings play in a plan or a report."""

    NONE = 0
    REWORDS = auto()  # The change only puts the user's request into words that the engine reads.
    REQUESTED = auto()  # The change does what the user asked for, so it is never withheld.
    MODEL_FILE = (
        auto()
    )  # The finding is about the model file, which PREFLIGHT_SKIP=all still reads.
    NOT_CHECKED = auto()  # The finding says that a part of the start could not be checked.
    DESCRIBES_MODEL = auto()  # `fit` prints the finding above its table.
    RULES_OUT_CARD = auto()  # `fit` leaves out a card that gets even a warning with this code.
    SHORTAGE = auto()  # The finding says that there is too little memory.
    ADVICE = auto()  # `check` offers the finding's edit even where it is only information.


class Code(str):
    """A code is the stable name of a kind of finding. It prints and compares as that name."""

    needs: Input
    if_ignored: Effect
    role: Role

    def __new__(cls, name: str, needs: Input, if_ignored: Effect, role: Role = Role.NONE) -> "Code":
        code = super().__new__(cls, name)
        code.needs, code.if_ignored, code.role = needs, if_ignored, role
        return code

    def __reduce__(self) -> tuple[type["Code"], tuple[str, Input, Effect, Role]]:
        """A reader in a child process sends its findings back through pickle."""
        return Code, (str(self), self.needs, self.if_ignored, self.role)
