"""The real vLLM, cold, under the requests that allocate most: pictures, sound and logprobs."""

import contextlib
import json
import re

import pytest

from lab import media, traffic
from lab.models import CHAT, LARGE_CHAT, MEDIUM_CHAT, SPEECH, VISION, checkpoint
from lab.pod import GIB, MIB, Pod
from support.adapters import write_adapter
from support.vllm import KSERVE_DEFAULT, launched, survives_long_prompts

pytestmark = [pytest.mark.vllm, pytest.mark.usefixtures("pods")]
slow = pytest.mark.slow


@contextlib.contextmanager
def within_its_plan(hub_id, pod, *flags, **env):
    model = checkpoint(hub_id)
    # In emulated bfloat16, two cores take minutes over each picture.
    with launched(model, *flags, pod=pod, cold=[model], deadline=2400, **env) as server:
        with server.cgroups.watching() as samples:
            yield server
        planned = re.search(r"memory: host: .* = ([\d.]+) GiB of", server.log)
        print(f"peak {max(samples) // MIB} MiB; {planned[0]} {pod.memory / GIB}")
        assert server.cgroups.oom_kills() == 0
        assert max(samples) <= float(planned[1]) * GIB


def scores_two_prompts(server, length):
    def scored(seed):
        answer = traffic.complete(server, traffic.tokens(length, seed), echo=True, logprobs=5)
        return len(answer["choices"][0]["logprobs"]["token_logprobs"])

    return traffic.together(scored, range(2)) == [length + 1] * 2


def test_a_vision_model_starts_in_a_small_pod():
    with within_its_plan(VISION, Pod(3 * GIB)) as server:
        assert "Paris" in traffic.chat(server)


@slow
@pytest.mark.parametrize("gib", [3.5, 4, 4.5, 5, 5.5, 6])
def test_a_vision_model_survives_two_pictures_at_once(gib):
    with within_its_plan(VISION, Pod(int(gib * GIB))) as server:
        assert "Paris" in traffic.chat(server)
        pictures = [media.picture(1024, 768, seed) for seed in range(2)]
        answers = traffic.together(lambda png: media.describe(server, png), pictures)
        assert all(answer["usage"]["prompt_tokens"] > 13 * 64 for answer in answers)  # its tiles


@slow
def test_a_speech_model_transcribes():
    with within_its_plan(SPEECH, Pod(2 * GIB), PYTHONPATH=str(media.audio_packages())) as server:
        clips = [media.tone(29, hertz) for hertz in (220, 330, 440, 550)]
        answers = traffic.together(lambda wav: media.transcribe(server, wav), clips)
        assert all(status == 200 and "text" in body for status, body in answers), answers


@slow
@pytest.mark.parametrize(
    ("hub_id", "pod", "length"),
    [(CHAT, KSERVE_DEFAULT, 260), (MEDIUM_CHAT, Pod(4 * GIB), 1000)],
    ids=["135M", "360M"],
)
def test_prompts_are_scored(hub_id, pod, length):
    with within_its_plan(hub_id, pod) as server:
        assert scores_two_prompts(server, length)


@slow
def test_a_larger_model_serves():
    with within_its_plan(LARGE_CHAT, Pod(6 * GIB)) as server:
        assert "Paris" in traffic.chat(server, max_tokens=10)
        assert survives_long_prompts(server, 40)


@slow
def test_an_adapter_above_the_default_rank_serves(tmp_path):
    adapter = f"wide={write_adapter(tmp_path, 100)}"
    flags = ("--enable-lora", "--max-loras", 4, "--lora-modules", adapter)
    with within_its_plan(CHAT, Pod(4 * GIB), *flags) as server:
        assert "--max-lora-rank 128" in server.log
        answer = traffic.complete(server, "The capital of France is", 4, model="wide")
        assert "Paris" in answer["choices"][0]["text"]


@slow
def test_a_draft_model_serves():
    config = json.dumps({"model": str(checkpoint(CHAT)), "num_speculative_tokens": 3})
    with within_its_plan(MEDIUM_CHAT, Pod(4 * GIB), "--speculative-config", config) as server:
        assert "Paris" in traffic.chat(server)
