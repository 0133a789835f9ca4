"""A machine file is read however it was saved, and its faults are named."""

import json

import pytest
import yaml

from entrypoint.engines.machine_source import read_machine_file
from entrypoint.machine.machine_file import dump_machine
from entrypoint.util.documents import DocumentError
from support.cases import CASES
from support.planning import machine_of
from support.saving import SAVED_AS

CLEAN = (CASES / "l4-openshift.yaml").read_text()


def read(tmp_path, content):
    path = tmp_path / "machine.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_machine_file(str(path))


def test_a_dump_reads_back_whole():
    assert machine_of(dump_machine(machine_of(CLEAN))) == machine_of(CLEAN)


@pytest.mark.parametrize("way", SAVED_AS)
def test_however_it_is_saved(tmp_path, way):
    assert read(tmp_path, SAVED_AS[way](CLEAN)) == machine_of(CLEAN)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(yaml.safe_load(CLEAN), indent="\t"),
        CLEAN.replace("limit: 8", 'Limit: "8"').replace("openshift", "OpenShift"),
        CLEAN.replace("jit_cache", "jit-cache").replace('"8.9"', "8.9") + "cuda:\n",
    ],
)
def test_however_it_is_typed(tmp_path, text):
    assert read(tmp_path, text) == machine_of(CLEAN)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("cpu: {}\nmemroy: {}", "machine.yaml:2: unknown key `memroy`; did you mean `memory`"),
        ("memory:\n  limit: lots", "machine.yaml:2: `limit` must be bytes"),
        ("driver: 1\ndriver: 2", "machine.yaml:2: `driver` is given twice"),
        ("format: 2", "a newer launcher"),
        ("a: " + "[" * 5000, "nest"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "expands past",
        ),
        ("a: &a [*a]", "expands past"),
    ],
    ids=range(7),
)
def test_real_ambiguity_names_the_file_and_the_cause(tmp_path, text, said):
    with pytest.raises(DocumentError, match=said):
        read(tmp_path, text)
