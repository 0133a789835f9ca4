"""Test what is known of llama-server from an image's name."""

import pytest

from support.checking import check_one, pod


@pytest.mark.parametrize(
    ("image", "tool", "levels"),
    [
        ("ghcr.io/ggml-org/llama.cpp:server", [], []),
        ("mirror.example.com/ggml-org/llama.cpp:server-cuda-b11459", [], []),
        ("registry.example.com/llm-entrypoint/llama-server-cpu:b11459", [], []),
        ("ghcr.io/ggml-org/llama.cpp:full", ["--server"], ["warning"]),
        ("registry.example.com/team/llama-server:7", [], ["info"]),
    ],
)
def test_check_knows_which_images_set_the_address(image, tool, levels):
    checked = check_one(pod(image=image, args=[*tool, "-m", "/models/a.gguf"])).plan
    assert [f["level"] for f in checked["findings"] if f["code"] == "listen.host"] == levels
    assert "--host" not in checked["argv"]
