"""Variables are filled in as the Compose specification's chapter on interpolation says."""

import pytest

from entrypoint.commands.check.manifests.compose.interpolation import interpolate
from entrypoint.commands.check.manifests.container import HIDDEN


@pytest.mark.parametrize(
    ("text", "if_set", "if_empty", "if_unset"),
    [
        ("${VAR:-default}", "value", "default", "default"),
        ("${VAR-default}", "value", "", "default"),
        ("${VAR:+replacement}", "replacement", "", ""),
        ("${VAR+replacement}", "replacement", "replacement", ""),
        ("${VAR:-${OTHER:-default}}", "value", "default", "default"),
        ("$$VAR", "$VAR", "$VAR", "$VAR"),
    ],
)
def test_each_form_of_the_compose_specification(text, if_set, if_empty, if_unset):
    read = [interpolate(text, variables) for variables in ({"VAR": "value"}, {"VAR": ""}, {})]
    assert read == [if_set, if_empty, if_unset]


@pytest.mark.parametrize("text", ["$VAR", "${VAR}", "${VAR:?error}", "${VAR?error}"])
def test_a_variable_with_no_default_may_be_set_where_the_stack_runs(text):
    assert [interpolate(text, {"VAR": "value"}), interpolate(text, {})] == ["value", HIDDEN]
