"""A login is masked, and the rest of its URL stays readable."""

from entrypoint.util.masking import find_secrets, mask
from support.secrets import SECRET


def test_the_host_and_path_of_a_login_stay_readable():
    url = "https://user:p@s/s@example.com/org/name@revision"
    assert mask(url, find_secrets([url], {})) == "https://***@example.com/org/name@revision"


def test_a_password_in_a_variable_is_blanked_on_its_own():
    secrets = find_secrets([], {"HTTPS_PROXY": f"http://user:{SECRET}@proxy:3128"})
    assert mask(f"rejected {SECRET}", secrets) == "rejected ***"
