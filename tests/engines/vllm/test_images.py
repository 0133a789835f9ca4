"""Test what the name of a vLLM image says about the vLLM in it."""

import pytest

from entrypoint.engines.vllm.images import IMAGES
from entrypoint.engines.vllm.install.facts import Vllm


@pytest.mark.parametrize(
    ("image", "version", "cuda"),
    [
        ("vllm/vllm-openai:v0.20.0", "0.20.0", None),
        ("vllm/vllm-openai:v0.20.0-cu129", "0.20.0", "12.9"),
        ("example.com/mirror/vllm-openai:v0.9.1", "0.9.1", None),
        ("lmcache/vllm-openai:v0.4.2", None, None),
        ("vllm/vllm-openai:latest", None, None),
    ],
)
def test_only_a_known_makers_tag_gives_the_release(image, version, cuda):
    install = IMAGES.install(image, "cuda", None)
    assert (install.version, install.cuda) == (version, cuda)


def test_a_machine_file_overrules_the_tag():
    described = Vllm(version="0.32.0", device="cpu")
    install = IMAGES.install("vllm/vllm-openai:v0.20.0", "cuda", described)
    assert (install.version, install.device) == ("0.32.0", "cpu")
