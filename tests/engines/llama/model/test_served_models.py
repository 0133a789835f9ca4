"""Test which model file llama-server will load."""

import pytest

from entrypoint.model.facts import Unsized
from entrypoint.model.hub import choose_gguf
from entrypoint.model.search import parse_hub_id
from entrypoint.rules import model_location
from lab.models import sparse_gguf
from support.llama_plans import written_as
from support.planning import llama_pod, plan


@pytest.mark.parametrize(
    ("quant", "names", "chosen"),
    [
        ("", "dflash-m-Q4_K_M eagle3-m-Q4_K_M dspark-m-Q4_K_M mtp-m-Q4_K_M z-Q4_K_M", "z-Q4_K_M"),
        ("", "m-BF16 m-Q8_0 MTP/mtp-m-Q4_K_M", "m-Q8_0"),
        ("", "mmproj-Q8_0 m-F16 m-BF16", "m-BF16"),
        (":q8_0", "m-Q4_K_M mtp-m-Q8_0 z-Q8_0", "z-Q8_0"),
        (":Q4_K", "m-Q4_K_M z-Q4_K", "z-Q4_K"),
        (":Q4_K_XL", "m-UD-Q4_K_XL", "m-UD-Q4_K_XL"),
    ],
)
def test_the_file_of_a_repository_is_the_one_that_the_engine_takes(quant, names, chosen):
    files = [f"{name}.gguf" for name in names.split()]
    assert choose_gguf(parse_hub_id(f"org/m-GGUF{quant}"), files) == f"{chosen}.gguf"


def test_a_quant_that_the_repository_lacks_is_not_replaced():
    with pytest.raises(Unsized):
        choose_gguf(parse_hub_id("org/m-GGUF:Q5_K_M"), ["m-Q4_K_M.gguf"])


@pytest.mark.parametrize(("names", "routes"), [("", True), ("a", False), ("ab", True)])
def test_a_routers_cache_may_be_the_usual_folder(tmp_path, monkeypatch, names, routes):
    monkeypatch.setattr(model_location, "DEFAULT_MODEL_FOLDERS", (str(tmp_path),))
    for name in names:
        (tmp_path / f"{name}.gguf").symlink_to(sparse_gguf("gemma2"))
    planned = plan(llama_pod(), "llama-server", LLAMA_CACHE=tmp_path)
    assert (planned.refused, "--model" not in planned.argv) == (False, routes)
    assert plan(llama_pod(), "llama-server", HOME="/absent").refused == routes


def test_an_empty_router_starts_where_it_can_download(tmp_path):
    def planned(version):
        pod = llama_pod(llama_server={"device": "cpu", "version": version})
        return plan(pod, "llama-server", HOME=tmp_path)

    assert planned(9222).refusal("model.missing")
    assert (planned(11669).refused, planned(11669).argv[1:]) == (False, ())


@pytest.mark.parametrize(
    ("architecture", "keys", "refused"),
    [
        ("qwen3", {"block_count": 29}, True),  # Builds 9222 and 11669 report a missing tensor.
        ("qwen3", {"block_count": 28}, False),
        ("qwen3", {"block_count": 29, "nextn_predict_layers": 1}, False),
        ("newer", {"block_count": 29}, False),
    ],
)
def test_a_gguf_needs_the_layers_that_it_counts(tmp_path, architecture, keys, refused):
    planned = plan(llama_pod("32Gi"), "-m", written_as(architecture, tmp_path, **keys))
    assert planned.codes("warning", "error") == ["model.tensors"] * refused
