"""Test that arguments are read as the --help of build 11669 describes them."""

import pytest

from entrypoint.engines.llama.arguments.grammar import LISTED, LlamaGrammar
from entrypoint.engines.llama.install.facts import known_flags

GRAMMAR = LlamaGrammar(known_flags(11669), LISTED)


def read(words):
    return [(option.name, option.values) for option in GRAMMAR.options(words.split())]


@pytest.mark.parametrize("spelling", ["-ngl", "--gpu-layers", "--n-gpu-layers"])
def test_every_spelling_of_a_flag_has_one_name(spelling):
    assert read(f"{spelling} all") == [("--n-gpu-layers", ("all",))]


def test_a_value_may_begin_with_a_dash():
    assert read("-np -1 -cram -1") == [("--parallel", ("-1",)), ("--cache-ram", ("-1",))]


@pytest.mark.parametrize(
    ("spelling", "is_negated"), [("--repack", False), ("-nr", True), ("--no-repack", True)]
)
def test_a_switch_and_its_negations_are_one_flag(spelling, is_negated):
    flag = GRAMMAR.flag(spelling)
    assert (flag.name, flag.negated) == ("--repack", is_negated)


def test_a_variable_sets_the_flag_that_lists_it():
    options = GRAMMAR.variables({"LLAMA_ARG_N_PARALLEL": "4", "LLAMA_ARG_PARALLEL": "8"})
    assert [(option.name, option.values) for option in options] == [("--parallel", ("4",))]
