"""A token is masked for its format alone. test_secrets.py passes each through every command."""

import pytest

from entrypoint.util.masking import mask
from support.secrets import TOKEN_FORMATS, shows_secret


@pytest.mark.parametrize("token", TOKEN_FORMATS)
def test_a_token_is_masked_with_no_name_beside_it(token):
    assert shows_secret(token)
    assert not shows_secret(mask(f"the server rejected {token}", []))
