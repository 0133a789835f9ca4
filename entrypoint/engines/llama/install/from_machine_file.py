"""Read the description of llama-server from a machine file."""

from dataclasses import replace
from functools import partial

from entrypoint.engines.engine import Describer
from entrypoint.engines.llama.install.facts import LlamaServer, known_flags
from entrypoint.machine.facts import Install
from entrypoint.machine.machine_file import read_facts


def _completed(install: Install) -> LlamaServer:
    """Fill in the flags of the nearest recorded build, if the machine file lists none."""
    assert isinstance(install, LlamaServer)
    return replace(install, flags=install.flags or known_flags(install.version))


DESCRIBER = Describer(partial(read_facts, LlamaServer), _completed)
