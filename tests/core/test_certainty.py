"""Three-valued knowledge combines as Kleene's logic does, and keeps its guesses."""

import pytest

from support.certainty import MAYBE, NO, YES


@pytest.mark.parametrize(
    ("left", "right", "both", "either"),
    [
        (YES, YES, True, True),
        (YES, NO, False, True),
        (YES, MAYBE, None, True),
        (NO, NO, False, False),
        (NO, MAYBE, False, None),
        (MAYBE, MAYBE, None, None),
    ],
)
def test_and_and_or(left, right, both, either):
    assert [(left & right).answer, (right & left).answer] == [both, both]
    assert [(left | right).answer, (right | left).answer] == [either, either]


def test_a_guess_is_kept_and_is_never_an_answer():
    likely = YES.unless(True, "a doubt")
    assert (likely.likely, likely.yes, likely.no, likely.basis) == (True, False, False, "a doubt")
    assert [(~likely).likely, (likely & MAYBE).likely, (likely & YES).likely] == [
        False,
        False,
        True,
    ]
    assert YES.unless(False, "a doubt") == YES
    assert MAYBE.unless(True, "a later doubt") == MAYBE


def test_it_cannot_be_mistaken_for_a_boolean():
    with pytest.raises(TypeError):
        bool(YES)
