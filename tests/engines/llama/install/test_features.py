"""Test which flags are used where the build is not known."""

import pytest

from entrypoint.engines.llama.install.facts import known_flags
from lab.llama import CURRENT, OLDEST, PREVIOUS
from lab.models import sparse_gguf
from support.llama_plans import stand_in
from support.planning import plan_json


@pytest.mark.parametrize("shape", ["qwen3-0.6b", "gemma-3-4b", "llama-3.1-8b"])
def test_after_a_failed_probe_only_flags_of_every_build_are_added(shape, tmp_path):
    env = stand_in(tmp_path, "llama-server", "exit 1")
    planned = plan_json("-m", sparse_gguf(shape), env=env)
    added = {word for word in planned["argv"][3:] if word.startswith("--")}
    assert "--ctx-size" in added
    for build in (CURRENT, PREVIOUS, OLDEST):
        assert added <= set(" ".join(known_flags(build)).split())
