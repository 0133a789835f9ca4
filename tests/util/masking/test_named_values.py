"""A value is masked if its name says that it is a secret."""

import pytest

from entrypoint.util.masking import find_secrets, mask


@pytest.mark.parametrize(
    "text",
    [
        '{"tokens": ["walnut7", "pecan8"]}',
        "{'Tokens':['walnut7','pecan8']}",
        'tokens: ["walnut7", "pecan8"]',
        r'"{\"tokens\": [\"walnut7\", \"pecan8\"]}"',
    ],
)
def test_a_list_of_strings_named_tokens_is_masked(text):
    masked = mask(text, find_secrets([text], {}))
    assert "[***]" in masked
    assert "walnut7" not in masked
    assert "pecan8" not in masked


@pytest.mark.parametrize(
    "text",
    ['{"tokens": [1, 2]}', '{"tokens": 512}', '{"tokens": ["<s>"]}', '{"stop_tokens": ["END"]}'],
)
def test_a_models_tokens_stay_readable(text):
    assert mask(text, find_secrets([text], {})) == text
