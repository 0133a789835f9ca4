"""Test what is found in vLLM's source without running it."""

import pytest

from entrypoint.engines.vllm.install import scan
from entrypoint.engines.vllm.install.packages import Site
from support.askable_vllm import ASKABLE_PACKAGE, install
from support.trees import tree


def test_without_a_record_the_scan_finds_files_that_moved(unprepared):
    found = install(unprepared)
    assert ("parser" in found, found["variables"]) == (False, ["VLLM_PORT"])
    assert found["flags"] == ["--dtype", "--fast", "--host", "--max-model-len", "--port"]


def test_a_source_that_differs_from_its_wheels_listing_is_edited(unprepared, tmp_path):
    size = len(ASKABLE_PACKAGE["vllm/envs.py"])
    listing = f"vllm/__init__.py,,\nvllm/envs.py,sha256=a,{size}\n"
    tree(tmp_path / "site", {"vllm-0.99.0.dist-info/RECORD": listing})
    assert install(unprepared)["edited"] is False
    tree(tmp_path / "site", {"vllm/envs.py": ""})
    assert install(unprepared)["edited"] is True


def test_the_scan_finds_config_classes_however_they_are_listed(unprepared, tmp_path):
    registry = 'dict(chatglm="ChatGLMConfig", **{"new-ocr": "NewConfig"})'
    tree(tmp_path / "site", {"vllm/transformers_utils/config.py": registry})
    assert install(unprepared)["configs"] == ["chatglm", "new-ocr"]


def test_signs_in_the_source_are_reported(unprepared, tmp_path):
    tree(tmp_path / "site", {"vllm/v1/worker/cpu_worker.py": "config.kv_cache_memory_bytes"})
    assert install(unprepared)["traits"] == ["cpu-kv-bytes"]


def scanned(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return scan.interface(tmp_path / "vllm", Site((str(tmp_path),)))


@pytest.mark.parametrize(
    ("name", "source", "found"),
    [
        ("__init__.py", '_TOOL_PARSERS_TO_REGISTER = {"hermes": (), "a-1": ()}', ("a-1", "hermes")),
        ("one.py", '@ToolParserManager.register_module(["hermes",\n "b"])', ("b", "hermes")),
        ("__init__.py", '_TOOL_PARSERS_TO_REGISTER = {"a": (), **MORE}', None),
    ],
)
def test_a_scan_lists_parsers_only_where_it_finds_the_one_that_all_have(
    name, source, found, tmp_path
):
    assert scanned(tmp_path, {f"vllm/tool_parsers/{name}": source})["tool_parsers"] == found


def test_a_scan_lists_model_types_only_where_it_finds_both_tables(tmp_path):
    table = "".join(f'("{name}", "SomeConfig"),' for name in scan.ALWAYS_TYPES)
    own = {"vllm/transformers_utils/config.py": 'chatglm="ChatGLMConfig"'}
    assert scanned(tmp_path, own)["model_types"] is None
    both = scanned(tmp_path, {"transformers/models/auto/auto_mappings.py": table})
    assert set(both["model_types"]) == {"chatglm", *scan.ALWAYS_TYPES}


def test_only_the_plugins_of_other_packages_count():
    listing = (
        "[vllm.general_plugins]\nown = vllm.plugins.a:b\nacme = vllm_acme:register\n[x]\ny = z"
    )
    assert scan.plugins(listing, "general") == ("acme",)
