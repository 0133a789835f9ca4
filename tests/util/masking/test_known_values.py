"""A value that is known to be secret is masked wherever a text repeats it."""

import time

import pytest

from entrypoint.util.masking import find_secrets, mask, mask_argv
from support.secrets import SECRET


def test_a_secret_that_a_reader_cut_short_is_still_masked():
    secret = SECRET * 8
    assert mask(f"not {secret[:60]} but", [secret]) == "not *** but"


def test_a_key_that_is_a_word_spares_longer_words():
    text = "llama-server and llama.cpp refuse the key llama"
    assert mask(text, ["llama"]) == "llama-server and llama.cpp refuse the key ***"


@pytest.mark.parametrize("head", ["", "a" * 60])
def test_many_secrets_are_worked_through(head):
    """To try each secret on each word would take minutes."""
    words = [f"token={head}{number}x{number}" for number in range(100, 20_000)]
    began = time.process_time()
    assert set(mask_argv(words, find_secrets(words, {}))) == {"token=***"}
    assert time.process_time() - began < 30
