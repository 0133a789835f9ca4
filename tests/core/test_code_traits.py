"""A code compares and prints as its name, and keeps its traits when it is copied or pickled."""

import copy
import json
import pickle

import pytest

from entrypoint.core.code_traits import Code, Effect, Input, Role

CODE = Code("gpu.example", Input.CARD | Input.RELEASE, Effect.FAILS, Role.SHORTAGE)


def test_a_code_prints_and_compares_as_its_name():
    assert f"{CODE}" == "gpu.example"
    assert json.dumps({CODE: CODE}) == '{"gpu.example": "gpu.example"}'
    assert {"gpu.example": "found"}[CODE] == "found"


@pytest.mark.parametrize(
    "duplicate", [lambda code: pickle.loads(pickle.dumps(code)), copy.deepcopy]
)
def test_a_code_keeps_its_traits_through_a_pickle_or_a_copy(duplicate):
    again = duplicate(CODE)
    assert (again, again.needs) == ("gpu.example", Input.CARD | Input.RELEASE)
    assert (again.if_ignored, again.role) == (Effect.FAILS, Role.SHORTAGE)


def test_a_code_must_state_its_inputs_and_its_effect_but_needs_no_role():
    with pytest.raises(TypeError, match=r"needs.*if_ignored"):
        Code("gpu.example")
    assert Code("gpu.example", Input.NONE, Effect.HARMLESS).role == Role.NONE
