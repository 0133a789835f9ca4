"""What `check` prints."""

from collections.abc import Callable

from entrypoint.check.outcome import Outcome
from entrypoint.check.output.annotations import as_github, as_sarif
from entrypoint.check.output.plans import as_json
from entrypoint.check.output.text import as_text

# Each takes whether to be quiet: to leave out all but warnings and refusals.
FORMATS: dict[str, Callable[[Outcome, bool], str]] = {
    "text": as_text,
    "json": as_json,
    "github": as_github,
    "sarif": as_sarif,
}
