"""A login is masked, and the rest of its URL stays readable."""

import pytest

from entrypoint.util.masking import find_secrets, mask
from support.secrets import SECRET


def test_the_host_and_path_of_a_login_stay_readable():
    url = "https://user:p@s/s@example.com/org/name@revision"
    assert mask(url, find_secrets([url], {})) == "https://***@example.com/org/name@revision"


def test_a_password_in_a_variable_is_blanked_on_its_own():
    secrets = find_secrets([], {"HTTPS_PROXY": f"http://user:{SECRET}@proxy:3128"})
    assert mask(f"rejected {SECRET}", secrets) == "rejected ***"


@pytest.mark.parametrize("before", ["", "--db=", "sqlplus ", '{"dsn": "'])
@pytest.mark.parametrize("host", ["db:1521", "//db.example.com:1521/orders", "10.0.0.5:1521:sid"])
def test_a_login_with_a_slash_is_masked(before, host):
    text = f"{before}scott/tiger@{host}"
    assert mask(text, find_secrets([text], {})) == f"{before}***@{host}"


@pytest.mark.parametrize(
    "name", ["org/name@main", "org/name@v1.5", "org/name@main:Q4_K_M", "org/image@sha256:1234"]
)
def test_a_name_with_a_revision_is_not_a_login(name):
    assert mask(name, find_secrets([name], {})) == name
