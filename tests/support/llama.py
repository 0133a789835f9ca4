"""Start the real llama-server through the launcher."""

import re

from lab.llama import CURRENT, llama_prefix
from lab.server import LAUNCHER, engine_env, serving


def llama_env(build=CURRENT, **extra):
    return engine_env(llama_prefix(build), **extra)


def launched(*args, pod=None, cold=None, build=CURRENT, **env):
    evicted = [cold, llama_prefix(build) / "lib"] if cold else []
    return serving(
        [LAUNCHER, *map(str, args)], llama_env(build, **env), pod, cold=evicted, deadline=600
    )


def slot_context(server):
    return server.call("/props")["default_generation_settings"]["n_ctx"]


def logged_mib(log, kinds, device=r"\S+"):
    """The sum of the buffers that the server logged when it really loaded, after any dry run."""
    loading = log[log.rindex("loading model tensors") :]
    return sum(map(float, re.findall(rf"{device} +(?:{kinds}) buffer size = +([\d.]+)", loading)))
