"""vLLM as a machine file describes it."""

from dataclasses import replace
from functools import partial

from entrypoint.engines.engine import Describer
from entrypoint.engines.vllm.install.facts import Vllm
from entrypoint.engines.vllm.install.flags import table
from entrypoint.machine.facts import Install
from entrypoint.machine.machine_file import read_facts


def _completed(install: Install) -> Vllm:
    """A description that says nothing of its age is of the newest release known."""
    assert isinstance(install, Vllm)
    if install.version or install.flags or install.parser:
        return install
    return replace(install, version=table().releases[-1])


DESCRIBER = Describer(partial(read_facts, Vllm), _completed)
