"""These are the formats that `check --format` accepts."""

from collections.abc import Callable

from entrypoint.commands.check.outcome import CheckRun
from entrypoint.commands.check.output.annotations import as_github, as_sarif
from entrypoint.commands.check.output.plans import as_json
from entrypoint.commands.check.output.text import as_text

# Each function returns the report. If its second argument is true, it leaves out all but the
# warnings and the refusals. JSON is always complete.
FORMATS: dict[str, Callable[[CheckRun, bool], str]] = {
    "text": as_text,
    "json": as_json,
    "github": as_github,
    "sarif": as_sarif,
}
