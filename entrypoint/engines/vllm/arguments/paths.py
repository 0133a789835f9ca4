"""Check the files and folders that vLLM's flags name, apart from the model itself."""

from collections.abc import Iterator

from entrypoint.core.certainty import Known, unknown
from entrypoint.core.finding import Finding
from entrypoint.engines.vllm.arguments import registered_names
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.certainty import PLUGIN_FLAGS, serves_http
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.memory import lora
from entrypoint.model.files import READ
from entrypoint.request.arguments import Option
from entrypoint.rules.named_files import Named, PathKind, check_named

# A value that is not written as a path may be a hub id or a keyword.
PATH_OR_NAME: dict[str, PathKind] = {
    "--tokenizer": "either",
    "--hf-config-path": "either",
    "--spec-model": "either",
    "--speculative-model": "either",
}
# If one of these paths is missing, some releases start anyway, without the feature that needs it.
OPTIONAL: dict[str, PathKind] = {
    "--allowed-local-media-path": "folder",
    "--generation-config": "either",
    "--log-config-file": "file",
    "--mm-encoder-fp8-scale-path": "file",
    "--quantization-param-path": "file",
}
READ_AFTER_LOADING = ("--ssl-keyfile", "--ssl-certfile", "--ssl-ca-certs", "--lora-modules")
# These methods of speculative decoding load the draft model that their config names.
DRAFTS_WITH_MODEL = (None, "draft_model", "eagle", "eagle3", "medusa", "mtp", "dflash")
# vLLM reads a --chat-template value that has any of these characters as the template itself.
INLINE_TEMPLATE = "{}\n"


def check_paths(draft: VllmDraft) -> Iterator[Finding]:
    found = [*_model_files(draft), *_template(draft), *_adapters(draft), *_server_files(draft)]
    return check_named(draft, [_with_read_time(file) for file in (*found, *_optional_files(draft))])


def _with_read_time(file: Named) -> Named:
    """Record when vLLM reads the file, because a sidecar may still write it before then."""
    is_late = file.option.name in READ_AFTER_LOADING
    return file._replace(read="after loading" if is_late else "after imports")


def _is_path(value: str) -> bool:
    return value.startswith(("/", "./", "../"))


def _given(draft: VllmDraft, name: str) -> tuple[Option, str] | None:
    """Return the flag's option and its value, or None if the flag is unset or empty."""
    option = draft.args.find(name)
    if option is None or not option.value:
        return None
    return option, option.value


def _model_files(draft: VllmDraft) -> Iterator[Named]:
    args = draft.args
    needed = READ.unless("VLLM_MODEL_REDIRECT_PATH" in draft.env, "vLLM may redirect that path")
    has_tokenizer = not args.in_use("--skip-tokenizer-init", "--tokens-only")
    for name, kind in PATH_OR_NAME.items():
        given = _given(draft, name)
        if given and _is_path(given[1]) and (has_tokenizer or name != "--tokenizer"):
            yield Named(*given, kind, needed & given[0].basis)
    option, config = args.find("--speculative-config"), args.mapping("--speculative-config")
    path = config.get("model")
    if option and isinstance(path, str) and _is_path(path):
        is_unused = config.get("method") not in DRAFTS_WITH_MODEL
        yield Named(
            option,
            path,
            "either",
            needed.unless(is_unused, "this speculative method may need no model"),
        )


def _template(draft: VllmDraft) -> Iterator[Named]:
    given, release = _given(draft, "--chat-template"), release_of(draft)
    if given is None or any(character in given[1] for character in INLINE_TEMPLATE):
        return
    option, path = given
    # `vllm serve` checks the template before it sees that a headless start has no use for one.
    needed = READ & (release.checked if draft.args.in_use("--headless") else serves_http(draft))
    if not _is_path(path):
        bundled = release.install.chat_templates
        if path in (bundled or ()):
            return
        needed &= release.checked.unless(
            bundled is None and release.has(traits.OWN_TEMPLATES).likely,
            "vLLM may include a template of that name",
        )
    yield Named(option, path, "file", needed)


def _adapters(draft: VllmDraft) -> Iterator[Named]:
    option = draft.args.find("--lora-modules")
    if option is None:
        return
    loads_at_start = release_of(draft).has(traits.LOADS_ADAPTERS_AT_START)
    needed = READ.unless(not loads_at_start.likely, "only a request for that adapter fails")
    for path in filter(_is_path, map(lora.adapter_path, option.values)):
        yield Named(option, path, "folder", needed & serves_http(draft), "adapter_config.json")


def _optional_files(draft: VllmDraft) -> Iterator[Named]:
    needed = unknown("vLLM may start without it")
    for name, kind in OPTIONAL.items():
        if (given := _given(draft, name)) and _is_path(given[1]):
            yield Named(*given, kind, needed)
    if option := draft.args.find("--default-mm-loras"):
        paths = map(str, draft.args.mapping(option.name).values())
        yield from (Named(option, path, "folder", needed) for path in filter(_is_path, paths))


def _plugin_is_needed(draft: VllmDraft, flag: str) -> Known:
    """Return whether the start fails without the plugin file for this parser flag.

    vLLM only logs a plugin that it cannot load. It fails later if the named parser is missing.
    """
    install, name = release_of(draft).install, draft.args.text(flag)
    built_in = registered_names.parser_names(draft)[flag]
    has_other_plugins = install.general_plugins or all(map(draft.args.text, PLUGIN_FLAGS))
    is_needed = name and built_in and name not in built_in and not has_other_plugins
    needed = READ & registered_names.is_looked_up(draft, flag)
    return needed.unless(not is_needed, "vLLM only logs a plugin that it cannot load")


def _server_files(draft: VllmDraft) -> Iterator[Named]:
    needed = READ & serves_http(draft)
    has_tls = _given(draft, "--ssl-keyfile") or _given(draft, "--ssl-certfile")
    reads: dict[str, Known] = {
        "--ssl-keyfile": needed,
        "--ssl-certfile": needed,
        "--ssl-ca-certs": needed.unless(
            not has_tls, "vLLM reads it only together with a certificate"
        ),
        "--tool-parser-plugin": _plugin_is_needed(draft, registered_names.TOOLS),
        "--reasoning-parser-plugin": _plugin_is_needed(draft, registered_names.REASONING),
    }
    for name, is_needed in reads.items():
        if given := _given(draft, name):
            yield Named(*given, "file", is_needed)
