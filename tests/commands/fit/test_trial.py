"""`fit` reads a model once, and tries it on cards that are not this machine's."""

from entrypoint.planning import files
from support.fitting import hardware
from support.models import model
from support.planning import run


def test_the_whole_catalogue_is_listed_smallest_first_from_one_reading(fit, monkeypatch):
    readings = []

    def read_and_note(read):
        readings.append(result := read())
        return result

    monkeypatch.setattr(files, "read_local", read_and_note)
    listed = hardware(fit(model("qwen-72b"), "--context", 8192)["options"])
    assert listed.index("H100:2") < listed.index("L4:8") < listed.index("MI300X:1")
    assert not {"H100:1", "H100:4", "L4:4"} & set(listed)
    assert sum(isinstance(result, tuple) for result in readings) == 1  # A model and its findings.


def test_this_machines_choice_of_gpus_does_not_hide_the_catalogues():
    listed = run("fit", model("qwen-72b"), "--gpu", "H100:4", env={"CUDA_VISIBLE_DEVICES": "1"})
    assert "TP4" in listed.stdout
