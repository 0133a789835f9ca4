"""List the KV connectors that --kv-transfer-config names."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from entrypoint.engines.vllm.arguments.grammar import VllmDraft


class Connector(NamedTuple):
    name: str
    module: str | None  # This is set for a connector of the user's own, whatever its name.
    settings: Mapping[str, Any]


def connectors_of(draft: VllmDraft) -> list[Connector]:
    """Return the start's connector, and then those that a MultiConnector combines."""
    return list(_flattened(draft.args.mapping("--kv-transfer-config")))


def _flattened(config: object) -> Iterator[Connector]:
    if not isinstance(config, dict) or not config.get("kv_connector"):
        return
    module, extra = config.get("kv_connector_module_path"), config.get("kv_connector_extra_config")
    settings = extra if isinstance(extra, dict) else {}
    yield Connector(str(config["kv_connector"]), str(module) if module else None, settings)
    inner = settings.get("connectors")
    if config["kv_connector"] == "MultiConnector" and isinstance(inner, list):
        for each in inner:
            yield from _flattened(each)
