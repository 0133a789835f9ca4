"""llama-server as a machine file describes it."""

import re
from dataclasses import replace

from entrypoint.engines.engine import Describer
from entrypoint.engines.llama.install.facts import LlamaServer, known_flags
from entrypoint.machine.facts import Install
from entrypoint.machine.machine_file import keys_of, read_gpu
from entrypoint.util.config_table import Section


def _read_section(part: Section) -> LlamaServer:
    part.allow_only(keys_of(LlamaServer))
    lists_devices = part.raw("devices") is not None
    return LlamaServer(
        device=part.value("device", str.lower, "cpu or cuda"),
        devices=tuple(map(read_gpu, part.sections("devices"))) if lists_devices else None,
        version=part.value("version", _build_number, "a build number such as 11669"),
        blas=part.boolean("blas"),
        wsl=part.boolean("wsl"),
        load_error=part.text("load_error"),
        flags=part.texts("flags"),
    )


def _build_number(text: str) -> int | None:
    return int(text.removeprefix("b")) if re.fullmatch(r"b?[0-9]{1,6}", text) else None


def _completed(install: Install) -> LlamaServer:
    assert isinstance(install, LlamaServer)
    return replace(install, flags=install.flags or known_flags(install.version))


DESCRIBER = Describer(_read_section, _completed)
