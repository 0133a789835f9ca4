"""Test how llama.cpp's own config.ini is read."""

import os

import pytest

from lab.models import sparse_gguf
from support.planning import llama_pod, plan


@pytest.fixture
def configured(tmp_path):
    def planned(text, *flags, version=None, **env):
        (tmp_path / "llama.cpp").mkdir(exist_ok=True)
        (tmp_path / "llama.cpp/config.ini").write_bytes(os.fsencode(text))
        pod = llama_pod("2Gi", llama_server={"device": "cpu", "version": version})
        return plan(pod, "llama-server", *flags, XDG_CONFIG_HOME=tmp_path, **env)

    return planned


@pytest.mark.parametrize(
    "text",
    [
        "ctx-size = 3072",
        "[*]\r\nc=3072 ; short\r\n",
        "# ours\n[default]\nLLAMA_ARG_CTX_SIZE = 3072\nnot-a-flag = 1",
        "c = 3072\n[*]\nc = 512\n[other]\nc = 1024",
    ],
)
def test_config_ini_is_the_users_value(configured, text):
    planned = configured(text, "-m", sparse_gguf("qwen3-0.6b"))
    assert (planned.memory.context, planned.value("--ctx-size")) == (3072, None)


def test_config_ini_supplies_the_model_and_yields_to_variables_and_flags(configured):
    text = f"model = {sparse_gguf('qwen3-0.6b')}\nc = 3072\nhost = ::\nno-repack = true\n"
    planned = configured(text)
    assert not {"--model", "--host", "--no-repack"} & set(planned.argv)
    assert configured(text, LLAMA_ARG_CTX_SIZE=1024).memory.context == 1024
    assert configured(text, "-c", 512, LLAMA_ARG_CTX_SIZE=1024).memory.context == 512
    assert configured(text, version=9222).refusal("model.missing")


@pytest.mark.parametrize(
    "text", ["ctx-size 3072", "\ufeffc = 1", "\udcff", "c=1\n" * 300_000], ids=len
)
def test_a_config_ini_that_cannot_be_read_only_warns(configured, text):
    planned = configured(text, "-m", sparse_gguf("gemma2"))
    assert planned.codes("warning", "error") == ["args.config-file"]
