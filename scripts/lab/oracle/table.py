"""Build the table of verified model families from the recorded cases."""

from collections import defaultdict

from entrypoint.engines.vllm.model import families
from entrypoint.engines.vllm.model.checkpoint import cached_layers
from entrypoint.model.hf import mistral_params
from entrypoint.model.hf.config import Config
from entrypoint.model.hf.layers import layers_of
from lab import oracle

HEADING = "# Each line has a model type, its architectures, and the features checked against vLLM."


def config_of(case: oracle.Case) -> Config:
    is_mistrals = case.file == "params.json"
    return Config(mistral_params.as_config(case.config, Config({})) if is_mistrals else case.config)


def table() -> str:
    architectures, features = defaultdict(set), defaultdict(set)
    for name, answers in oracle.recorded().items():
        config = config_of(oracle.cases()[name])
        text = families.text_family(config)
        architectures[config.outer_type].add(config.architecture)
        features[text] |= families.features_of(config, cached_layers(config, layers_of(config)))
        if text != config.outer_type:
            features[config.outer_type].add(families.WRAPPER)
        if not answers.has_stages:
            features[config.outer_type].add(families.NO_STAGES)
    lines = (
        f"{model_type} {','.join(sorted(names))} {' '.join(sorted(features[model_type]))}"
        for model_type, names in sorted(architectures.items())
    )
    return "\n".join((HEADING, *lines, ""))
