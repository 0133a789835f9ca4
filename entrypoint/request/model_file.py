"""Read the model file, which PREFLIGHT_CONFIG names and which describes the model to serve.

Its format is one entry of the models.yaml of modelship, a project that serves models on Ray Serve.
"""

from collections.abc import Collection, Iterator
from typing import Any, Protocol

from entrypoint.core import codes
from entrypoint.core.finding import Finding, error, info, warning
from entrypoint.request.request import OWN_FORMAT, EngineSettings, ModelFile
from entrypoint.util.config_table import Section, as_text, read_document
from entrypoint.util.documents import DocumentError, LinedMapping
from entrypoint.util.words import suggestion

USECASES = ("generate", "embed", "rerank", "transcription", "translation")
KEYS = ("name", "model", "usecase", "loader", "num_gpus", "num_cpus", "chat_template_kwargs")
# These keys of modelship's format mean nothing to a single container, so they are ignored.
CLUSTER_KEYS = (
    "num_replicas",
    "autoscaling_config",
    "max_ongoing_requests",
    "plugin",
    "plugin_config",
    "diffusers_config",
    "stable_diffusion_cpp_config",
)


class Loader(Protocol):
    """This is the part of an engine's definition that is needed to read a model file."""

    name: str
    loaders: tuple[str, ...]  # These values of the `loader` key select the engine.
    settings_key: str  # The section with this key holds the engine's settings.

    def read_settings(self, section: Section) -> EngineSettings: ...


def read_model_file(path: str, engines: Collection[Loader]) -> ModelFile:
    """Return the file's contents. For an invalid file, the result holds only an error finding."""
    try:
        return parse_model_file(read_document(path), path, engines)
    except DocumentError as problem:
        return invalid_model_file(path, problem)


def invalid_model_file(path: str, problem: DocumentError) -> ModelFile:
    fix = "correct the model file, or point `PREFLIGHT_CONFIG` at another one"
    return ModelFile(
        path, findings=(error(codes.CONFIG_INVALID, str(problem), fix, rests_on=OWN_FORMAT),)
    )


def parse_model_file(document: Any, path: str, engines: Collection[Loader]) -> ModelFile:
    entry = _only_entry(document, path)
    sections = {
        engine.name: engine.read_settings(entry.section(engine.settings_key)) for engine in engines
    }
    known_keys = (*KEYS, *CLUSTER_KEYS, *(engine.settings_key for engine in engines))
    loaders = {loader: engine.name for engine in engines for loader in engine.loaders}
    models = (entry.text("model"), *(section.model for section in sections.values()))
    gpus = entry.cpus("num_gpus")
    if gpus and gpus > 1 and gpus != int(gpus):
        raise DocumentError(
            f"{entry.where('num_gpus')}: `num_gpus` must be a whole number if it is above 1"
        )
    template_kwargs = entry.raw("chat_template_kwargs")
    return ModelFile(
        path,
        name=entry.text("name"),
        model=next(filter(None, models), None),
        usecase=entry.choice("usecase", USECASES),
        engine=loaders.get(entry.choice("loader", loaders) or ""),
        num_gpus=gpus,
        num_cpus=entry.cpus("num_cpus"),
        chat_template_kwargs=as_text(template_kwargs) if template_kwargs else None,
        settings={name: section.entries for name, section in sections.items()},
        findings=(
            *_ignored(entry),
            *unknown_keys(entry, known_keys),
            *(finding for section in sections.values() for finding in section.findings),
        ),
    )


def _only_entry(document: Any, path: str) -> Section:
    """Return the model's entry, which is the whole document or the only item in its list."""
    if isinstance(document, LinedMapping) and "models" in (whole := Section(document, path)):
        document = whole.items("models") or []
    if not isinstance(document, list):
        return Section(document, path)
    entries = [Section(item, path) for item in document if item is not None]
    if len(entries) != 1:
        names = ", ".join(entry.text("name") or "unnamed" for entry in entries)
        raise DocumentError(
            f"{path} lists {len(entries)} models ({names}), but a container serves one"
        )
    return entries[0]


def _ignored(entry: Section) -> Iterator[Finding]:
    if keys := [key for key in CLUSTER_KEYS if entry.raw(key) is not None]:
        message = f"ignoring {', '.join(keys)}, which a single container cannot use"
        yield info(codes.CONFIG_IGNORED, message)


def unknown_keys(section: Section, known: tuple[str, ...]) -> Iterator[Finding]:
    """Yield a warning for each key of the section that is not among the `known` ones."""
    for key in section.unknown(known):
        message = f"{section.where(key)}: unknown key `{key}` is ignored"
        yield warning(codes.CONFIG_UNKNOWN_KEY, message, suggestion(key, known))
