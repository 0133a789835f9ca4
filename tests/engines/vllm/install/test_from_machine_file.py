"""Test what is known of vLLM from an image's name."""

import pytest

from entrypoint.engines.vllm.definition import ENGINE


@pytest.mark.parametrize(
    ("tag", "runtime"),
    [("v0.20.0-cu129", "12.9"), ("v0.19.1-x86_64-cu130", "13.0"), ("v0.20.0", None)],
)
def test_an_images_tag_may_name_another_cuda_than_the_releases_own(tag, runtime):
    image = f"registry:5000/vllm/vllm-openai:{tag}"
    assert ENGINE.images().install(image, "cuda", None).cuda == runtime
