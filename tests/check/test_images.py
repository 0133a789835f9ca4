"""What an image's name and tag are a fact about."""

import pytest

from support.checking import check_one, pod


def advice(result):
    findings = result.plan["findings"]
    return [f["code"] for f in findings if f["edits"] or f["level"] in ("warning", "error")]


@pytest.mark.parametrize(
    ("image", "version"),
    [
        ("vllm/vllm-openai:v0.8.5", "0.8.5"),
        ("mirror.example.com:5000/hub/vllm/vllm-openai-cpu:v0.19.0-arm64", "0.19.0"),
        ("rocm/vllm:rocm6.4.1_vllm_0.10.1_20250909", "0.10.1"),
        ("registry.example.com/llm-entrypoint/vllm-cuda:v0.32.0", "0.32.0"),
        ("example/vllm-cpu:0.9.1", "0.9.1"),
        ("harbor.example.com/mirror/vllm-openai:v0.8.5", "0.8.5"),
        ("registry.example.com/team/vllm-server:0.5.0", None),
        ("team-vllm/vllm-openai:0.5.0", None),
        ("lmcache/vllm-openai:v0.4.2", None),
    ],
)
def test_a_tag_dates_only_an_image_that_is_tagged_by_release(image, version):
    findings = check_one(pod(image=image, args=["m", "--dtype=float7"])).plan["findings"]
    (invalid,) = (each for each in findings if each["code"] == "args.invalid")
    assert invalid["level"] == ("error" if version else "warning")
    assert version is None or f"vLLM {version} " in invalid["message"]


@pytest.mark.parametrize(
    ("image", "args"),
    [
        ("team/vllm-server:0.5.0", ["m", "--async-scheduling", "--max-model-len=auto"]),
        ("team/vllm-server:latest", ["m", "--swap-space=4"]),
        ("team/llama-server:b5350", ["-m", "/m.gguf", "--fit", "on"]),
    ],
)
def test_a_teams_own_tag_grounds_no_advice(image, args):
    assert advice(check_one(pod(image=image, args=args))) == []


def test_llama_cpps_own_tag_is_its_build():
    image = "ghcr.io/ggml-org/llama.cpp:server-cuda-b5350"
    assert advice(check_one(pod(image=image, args=["-m", "/m.gguf", "--fit", "on"])))


def test_a_machine_file_dates_a_private_image(tmp_path):
    (node := tmp_path / "node.yaml").write_text("vllm: {version: 0.32.0}")
    manifest = pod(image="team/vllm-server:0.5.0", args=["m", "--dtype=float7"])
    assert check_one(manifest, "--machine", node).status == 78


@pytest.mark.parametrize(
    ("image", "status"),
    [
        ("team/vllm-openai:1.0", 0),
        ("registry.example.com/cuda-team/vllm:1.0", 0),
        ("team/vllm-cuda:1.0", 78),
        ("mirror.example.com/vllm/vllm-openai:latest", 78),
    ],
)
def test_only_a_sure_cuda_build_is_refused_without_a_gpu(image, status):
    assert check_one(pod(image=image, resources=None)).status == status


def test_a_registrys_folder_does_not_make_a_cpu_build():
    assert advice(check_one(pod(image="cpu-team/vllm:1.0", args=["m", "--dtype=float16"]))) == []
