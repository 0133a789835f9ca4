"""Test how the main model is found, and what is said where it cannot be read."""

import http.server
import json

import pytest

from support.cards import H100_PAIR
from support.files import serving_http
from support.models import model
from support.planning import gpu, gpu_node, plan
from support.vllm_arguments import as_asked


def test_a_pipelines_parts_are_not_taken_for_the_model(pipeline):
    assert "diffusers" in as_asked(gpu_node(gpu()), pipeline).said("model.unsized")


@pytest.mark.parametrize("reference", ["/absent/model", "org/name"])
@pytest.mark.parametrize("spell", [lambda *pair: json.dumps(dict([pair])), "a b\n{}\t{}\n".format])
def test_a_redirected_model_is_read_where_it_is(reference, spell, tmp_path):
    env = {"VLLM_MODEL_REDIRECT_PATH": str(tmp_path / "map")}
    (tmp_path / "map").write_text(spell(reference, str(model())))
    assert as_asked(gpu_node(gpu()), reference, **env).memory.context == 8192
    assert plan(gpu_node(gpu()), "/absent/other", **env).refusal("model.missing")


def test_a_diffusers_pipeline_is_sent_to_omni(tmp_path):
    """This case comes from vllm-project/vllm-omni#1877."""
    (tmp_path / "model_index.json").write_text("{}")
    assert "pass `--omni`" in plan(H100_PAIR, tmp_path).said("model.unsized")


@pytest.mark.parametrize(
    ("status", "name", "advice"),
    [
        (401, "org/gated", "set HF_TOKEN"),
        (401, "a-folder", "give its whole path"),
        (400, "org/name", "give a local copy"),
    ],
)
def test_a_hub_that_denies_us_will_deny_the_engine(status, name, advice, tmp_path):
    """These cases come from vllm-project/vllm#13510, #14090 and #22709."""

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with serving_http(Hub) as url:
        planned = plan(H100_PAIR, name, HF_ENDPOINT=url, HF_HOME=tmp_path)
    assert advice in planned.said("model.unsized")
    assert not planned.refused


def test_offline_with_an_empty_cache_is_told_to_fill_it(tmp_path):
    """This case comes from Avarok-Cybersecurity/dgx-vllm#16."""
    planned = plan(H100_PAIR, "org/name", HF_HUB_OFFLINE=1, HF_HOME=tmp_path)
    assert "turn offline mode off" in planned.said("model.unsized")
    assert not planned.refused
