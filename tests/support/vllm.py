"""Start the real vLLM through the launcher, cold, or ask its parser."""

import json
import subprocess
from pathlib import Path

from lab import traffic
from lab.pod import GIB, Pod
from lab.server import LAUNCHER, serving
from lab.vllm import CURRENT, vllm_env, vllm_prefix

OPENSHIFT_UID = 1000770000
KSERVE_DEFAULT = Pod(2 * GIB, cpus=1)


def launched(*args, pod, cold=(), version=CURRENT, launcher=LAUNCHER, deadline=600, **env):
    evicted = [*cold, vllm_prefix(version)]
    argv = [launcher, *map(str, args)]
    return serving(argv, vllm_env(version, **env), pod, cold=evicted, deadline=deadline)


def context_of(server):
    return server.call("/v1/models")["data"][0]["max_model_len"]


def survives_long_prompts(server, length):
    def complete(seed):
        return traffic.complete(server, traffic.tokens(length, seed), 4)["usage"]["prompt_tokens"]

    return traffic.together(complete, range(4)) == [length] * 4 and not server.cgroups.oom_kills()


def survives_long_inputs(server, length):
    vectors = traffic.together(
        lambda n: traffic.embed(server, [traffic.tokens(length, n)]), range(4)
    )
    return len(vectors) == 4 and not server.cgroups.oom_kills()


def parsed_by_vllm(argvs, folder):
    """Return the real parser's flags, and its values for each start, or None where it stops."""
    script = Path(__file__).parents[1] / "real/vllm_parser.py"
    command = [vllm_prefix() / "bin/python", "-I", script, folder / "out"]
    given = json.dumps(argvs).encode()
    subprocess.run(
        command, input=given, env=vllm_env(), check=True, timeout=600, capture_output=True
    )
    return json.loads((folder / "out").read_text())
