"""The commands `rehearse` and `check --rehearse` work on the real engines, as users run them."""

import json
import os
import shutil

import pytest
from safetensors import safe_open

from lab import images
from lab.home import home
from lab.models import CHAT, VISION, checkpoint, hub_access, real_gguf
from lab.renamed_vllm import renamed_site
from lab.server import SYSTEM_PATH
from lab.vllm import cuda_env, cuda_prefix
from lab.volumes import volume
from support.checking import check_one, pod
from support.containers import MOUNT, ended, mounting
from support.files import edit_config
from support.llama import llama_env
from support.planning import run

SECONDS = 300
ALLOW_LONG = "VLLM_ALLOW_LONG_MAX_MODEL_LEN"


def rehearse(*args, env, cwd=None):
    result = run("rehearse", "--json", *args, env=env, timeout=SECONDS, cwd=cwd)
    answer = json.loads(result.stdout)
    assert result.returncode == (78 if answer["verdict"] == "fails" else 0)
    return answer | {"by_code": {each["code"]: each for each in answer["findings"]}}


def stored_bytes(folder):
    with safe_open(folder / "model.safetensors", "numpy") as file:
        shapes = [file.get_slice(name).get_shape() for name in file.keys()]  # noqa: SIM118
    return 2 * sum(shape[0] * shape[-1] if len(shape) > 1 else shape[0] for shape in shapes)


@pytest.mark.vllm
def test_a_hub_model_passes_without_its_weights_and_nothing_is_left(tmp_path):
    env = cuda_env(HOME=str(tmp_path), TMPDIR=str(tmp_path), HF_HUB_OFFLINE="0") | hub_access()
    shared = set(os.listdir("/dev/shm"))
    flags = ("--download-dir", tmp_path / "models", "--mm-processor-cache-type", "shm")
    answer = rehearse("--as-asked", "--gpu", "L4", VISION, *flags, env=env, cwd=tmp_path)
    assert answer["verdict"] == "passes", answer
    assert list(tmp_path.iterdir()) == []
    assert [name for name in set(os.listdir("/dev/shm")) - shared if "VLLM" in name] == []


@pytest.mark.vllm
def test_a_broken_template_and_a_missing_head_pass_with_warnings(tmp_path):
    model = edit_config(
        shutil.copytree(checkpoint(CHAT), tmp_path / "m"), tie_word_embeddings=False
    )
    template = "{% for message in messages %}{{ message.content }{% endfor %}"
    args = ("--as-asked", "--gpu", "L4", model, "--chat-template", template, "--api-key", "secret")
    answer = rehearse(*args, env=cuda_env())
    assert answer["verdict"] == "passes"
    assert "lm_head.weight" in answer["by_code"]["rehearsal.weights"]["message"]
    assert "unexpected '}'" in answer["by_code"]["rehearsal.template"]["message"]


@pytest.mark.vllm
@pytest.mark.parametrize(
    ("seam", "keeps_old_in", "reason"),
    [
        ("determine_available_memory", None, "this vLLM lacks"),
        ("make_async_mp_client", "v1/engine/core_client.py", "tried to start the process"),
    ],
)
def test_a_vllm_whose_seam_was_renamed_is_unsure(seam, keeps_old_in, reason):
    env = cuda_env(PYTHONPATH=str(renamed_site(seam, keeps_old_in)))
    answer = rehearse("--gpu", "L4", checkpoint(CHAT), env=env)
    assert answer["verdict"] == "unsure"
    assert reason in answer["by_code"]["rehearsal.unsure"]["message"]


@pytest.mark.vllm
def test_check_rehearses_each_container_with_its_own_files_and_variables():
    def server(*args, **more):
        mounts = [{"name": "chat", "mountPath": "/etc/chat"}]
        spec = {"volumes": [{"name": "chat", "configMap": {"name": "chat"}}]}
        image = "vllm/vllm-openai:v0.36.0"
        return pod(spec, image=image, args=["/mnt/models", *args], volumeMounts=mounts, **more)

    files = {"kind": "ConfigMap", "apiVersion": "v1", "metadata": {"name": "chat"}}
    manifests = [
        server("--chat-template", "/etc/chat/broken.jinja"),
        server("--attention-backend", "FLASHMLA"),
        server("--chat-template", "/baked/into/the/image.jinja"),
        server("--max-model-len=9000", env=[{"name": ALLOW_LONG, "value": "1"}]),
        server(),
        files | {"data": {"broken.jinja": "{{ messages }"}},
    ]
    options = ("--rehearse", "--gpu", "L4", "--model", checkpoint(CHAT))
    result = check_one(manifests, *options, env=cuda_env())
    rehearsals = [plan["rehearsal"] for plan in result.json["plans"]]
    verdicts = [each["verdict"] for each in rehearsals]
    assert (result.status, verdicts) == (78, ["passes", "fails", "unsure", "passes", "passes"])
    assert result.codes().count("rehearsal.template") == 1
    assert result.finding("rehearsal.failed")["flags"] == ["--attention-backend"]
    assert rehearsals[-1]["memory"]["weights"] == stored_bytes(checkpoint(CHAT))


@pytest.mark.vllm
@pytest.mark.containers
@pytest.mark.usefixtures("container_runtime")
def test_it_runs_as_a_nameless_uid_on_a_read_only_root_with_no_compiler_or_network():
    """The base is a minimal Debian, and the official wheel's environment is mounted into it."""
    env = {"PATH": f"{cuda_prefix()}/bin:{SYSTEM_PATH}"}
    script = (
        "! command -v cc gcc nvcc && ! whoami && ! touch /file &&"
        f" {MOUNT}/bin/llm-entrypoint rehearse --gpu H100 {checkpoint(CHAT)} && ls -A /tmp"
    )
    with volume() as copy, volume() as scratch:
        ended(images.launcher(), "copy-to", "/to", volumes=[(copy, "/to", "rw")])
        options = mounting(copy, (home(), str(home()), "ro"), (scratch, "/tmp", "rw")) | {
            "entrypoint": ["sh", "-c"]
        }
        options |= {"network_mode": "none"}
        status, log = ended(images.debian(), script, env=env, **options)
    assert status == 0, log
    assert "the attention backend is FLASH_ATTN" in log
    assert "llm-entrypoint-" not in log


@pytest.mark.llama
@pytest.mark.parametrize(
    ("flags", "verdict", "code", "words"),
    [
        ("--ctx-size 512", "passes", "rehearsal.not-tried", "the parser is all"),
        ("--cache-type-k q3", "fails", "rehearsal.failed", "Unsupported cache type: q3"),
        ("--no-such-flag", "fails", "rehearsal.failed", "invalid argument: --no-such-flag"),
        ("--gpu-layers 9 --device CUDA0", "unsure", "rehearsal.unsure", "this machine's devices"),
    ],
)
def test_llama_servers_own_parser_is_asked(tmp_path, flags, verdict, code, words):
    log = tmp_path / "log"
    log.write_text("mine")
    args = ("-m", real_gguf(CHAT), "--log-file", log, *flags.split())
    answer = rehearse("--as-asked", "--gpu", "L4", *args, env=llama_env())
    assert (answer["verdict"], answer["stage"], log.read_text()) == (verdict, "arguments", "mine")
    assert words in answer["by_code"][code]["message"]
