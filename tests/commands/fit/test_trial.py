"""`fit` reads a model once, and tries it on cards that are not this machine's."""

from entrypoint.engines.vllm.model import main_model
from support.fitting import hardware
from support.models import model
from support.planning import run


def test_the_whole_catalogue_is_listed_smallest_first_from_one_reading(fit, monkeypatch):
    readings, read_local = [], main_model.read_local
    monkeypatch.setattr(
        main_model, "read_local", lambda read: readings.append(1) or read_local(read)
    )
    listed = hardware(fit(model("qwen-72b"), "--context", 8192)["options"])
    assert listed.index("H100:2") < listed.index("L4:8") < listed.index("MI300X:1")
    assert not {"H100:1", "H100:4", "L4:4"} & set(listed)
    assert readings == [1]


def test_this_machines_choice_of_gpus_does_not_hide_the_catalogues():
    listed = run("fit", model("qwen-72b"), "--gpu", "H100:4", env={"CUDA_VISIBLE_DEVICES": "1"})
    assert "TP4" in listed.stdout
