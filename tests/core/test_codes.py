"""An item of PREFLIGHT_SKIP names the codes that begin with it."""

import pytest

from entrypoint.core.codes import codes_named


@pytest.mark.parametrize(
    ("word", "named", "not_named"),
    [
        ("mode", "mode.embed", "model.missing"),
        ("model", "model.missing", "mode.embed"),
        ("model.remote", "model.remote-code", "model.missing"),
        ("dtype.cpu", "dtype.cpu-float16", "dtype.gpu"),
        ("model.", "model.missing", "model"),
        ("model.*", "model.missing", "mode.embed"),
        ("mode*", "model.missing", "memory"),
        ("mem", "memory.tight", "model"),
    ],
)
def test_skip_matches_whole_words_first(word, named, not_named):
    assert named in codes_named(word)
    assert not_named not in codes_named(word)
