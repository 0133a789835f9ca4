"""Values that must be JSON, as people, shells and older engines spell them."""

import json
import re
from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.certainty import Known
from entrypoint.core.finding import Finding, error, repair
from entrypoint.request.arguments import Option

PAIRS = re.compile(r"\w+=\d{1,9}(, ?\w+=\d{1,9})*", re.A)
KEEP_QUOTES = "keep its double quotes: in YAML or a shell, put single quotes around the whole value"


def json_flaw(value: str) -> str | None:
    try:
        json.loads(value)
    except (ValueError, RecursionError) as problem:
        return getattr(problem, "msg", "it nests too deeply")
    return None


def mend_json(option: Option, flaw: str, mends: Known, rejected: Known) -> Iterator[Finding]:
    """`mends` is what a repair rests on, and `rejected` what a refusal does."""
    value, name = option.value or "", option.variable or option.name
    meant = _meant(value)
    if meant and not option.in_file:
        cause = f"the value of {name} is written as {'pairs' if PAIRS.match(value) else 'Python'}"
        yield repair(
            codes.ARGS_SPELLING, cause, "it is now JSON", option.with_value(meant), rests_on=mends
        )
        return
    if meant:
        fix = f"write {meant} there"
    elif value.lstrip().startswith(("{", "[")):
        fix = KEEP_QUOTES
    else:
        fix = """write it as JSON, such as '{"image": 1}' or '["word"]'"""
    yield error(
        codes.ARGS_INVALID, f"the value of {name} is not JSON: {flaw}", fix, rests_on=rejected
    )


def _meant(value: str) -> str | None:
    import ast

    if PAIRS.fullmatch(value):
        pairs = re.findall(r"(\w+)=(\d+)", value)
        return json.dumps({key: int(number) for key, number in pairs})
    try:
        literal = ast.literal_eval(value)
        return json.dumps(literal) if isinstance(literal, dict | list) else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
