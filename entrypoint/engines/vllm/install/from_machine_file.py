"""Read the description of a vLLM install from a machine file."""

from dataclasses import replace
from functools import partial

from entrypoint.engines.engine import Describer
from entrypoint.engines.vllm.install.facts import Vllm
from entrypoint.engines.vllm.install.flags import table
from entrypoint.machine.facts import Install
from entrypoint.machine.machine_file import read_facts


def _with_default_version(install: Install) -> Vllm:
    """Assume the newest known release if the description has no version and no flags."""
    assert isinstance(install, Vllm)
    if install.version or install.flags or install.parser:
        return install
    return replace(install, version=table().releases[-1])


DESCRIBER = Describer(partial(read_facts, Vllm), _with_default_version)
