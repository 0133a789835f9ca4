"""What `check` prints."""

from collections.abc import Callable

from entrypoint.commands.check.outcome import CheckRun
from entrypoint.commands.check.output.annotations import as_github, as_sarif
from entrypoint.commands.check.output.plans import as_json
from entrypoint.commands.check.output.text import as_text

# Each takes whether to be quiet: to leave out all but warnings and refusals.
FORMATS: dict[str, Callable[[CheckRun, bool], str]] = {
    "text": as_text,
    "json": as_json,
    "github": as_github,
    "sarif": as_sarif,
}
