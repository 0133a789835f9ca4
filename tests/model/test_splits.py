"""A file that is one of a numbered set leads to the others."""

import pytest

from entrypoint.model.splits import first_split, sibling_splits


@pytest.mark.parametrize(
    "pattern",
    [
        "m-Q8_0-{:05}-of-00003.gguf",
        "model-{:05}-of-00003.safetensors",
        "model-{:05}-of-000003.safetensors",
    ],
)
def test_any_file_of_a_set_names_the_whole_set(pattern):
    names = [pattern.format(number) for number in (1, 2, 3)]
    for name in names:
        assert (sibling_splits(name), first_split(name)) == (names, names[0])


@pytest.mark.parametrize("name", ["model.safetensors", "best-of-3.gguf", "m-00000-of-00000.gguf"])
def test_another_file_stands_alone(name):
    assert (sibling_splits(name), first_split(name)) == ([name], name)
