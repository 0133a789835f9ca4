"""The name of a llama.cpp image says what it holds and what it runs."""

import pytest

from entrypoint.engines.check_types import Image
from entrypoint.engines.llama.images import IMAGES


def official(tag, is_tag_known=True):
    return Image("llama.cpp", tag, is_tag_known, is_official=True)


@pytest.mark.parametrize(
    ("image", "device", "build"),
    [
        ("ghcr.io/ggml-org/llama.cpp:server-b9222", "cpu", 9222),
        ("ghcr.io/ggml-org/llama.cpp:server-cuda-b9222", "cuda", 9222),
        ("example.com/team/llama-cpp:b9222", "cuda", None),
    ],
)
def test_only_a_known_makers_tag_gives_the_build(image, device, build):
    install = IMAGES.install(image, "cuda", None)
    assert (install.device, install.version) == (device, build)


@pytest.mark.parametrize(
    ("image", "args", "passed_on"),
    [
        (official("server"), ("-s", "7"), ("-s", "7")),
        (official("full"), ("--server", "-m", "a"), ("-m", "a")),
        (official("full"), ("--run", "-m", "a"), None),
        (official("light"), ("-m", "a"), None),
        (official("$TAG", is_tag_known=False), ("-s", "-m", "a"), ("-m", "a")),
        (official("$TAG", is_tag_known=False), ("-s", "7"), ("-s", "7")),
    ],
)
def test_the_tag_says_whether_the_server_gets_the_arguments(image, args, passed_on):
    assert IMAGES.server_arguments(image, args) == passed_on


@pytest.mark.parametrize(
    ("image", "sets_host"),
    [
        (official("server-cuda"), True),
        (official("full"), False),
        (official("$TAG", is_tag_known=False), None),
        (Image("llama-server-cpu", "1", is_tag_known=True, is_official=False), True),
        (Image("llama-cpp", "server", is_tag_known=True, is_official=False), None),
    ],
)
def test_the_server_images_set_the_address(image, sets_host):
    assert IMAGES.default_host.is_set_by(image) is sets_host
