"""Check the files and folders that llama-server's flags name.

The projector and the draft model are not checked here, because they are read with the model.
"""

from collections.abc import Iterator

from entrypoint.core.certainty import Known
from entrypoint.core.finding import Finding
from entrypoint.engines.llama.arguments.grammar import LlamaDraft, grammar_of
from entrypoint.engines.llama.install.facts import install_on
from entrypoint.engines.llama.install.features import is_router
from entrypoint.model.files import READ
from entrypoint.request.arguments import Option
from entrypoint.rules.named_files import Named, PathKind, check_named

# The tables below come from giving each flag a missing path on builds 6191, 9222 and 11669.
# These paths are opened as the flag is parsed, even where a later flag replaces it.
OPENED_WHEN_PARSED: dict[str, PathKind] = {
    "--chat-template-file": "file",
    "--grammar-file": "file",
    "--json-schema-file": "file",
    "--ui-config-file": "file",
    "--webui-config-file": "file",
    "--api-key-file": "either",
    "--media-path": "folder",
}
# A missing path after one of these flags stops the builds in its range. Others may ignore it.
NEEDED_BY_SOME_BUILDS: dict[str, tuple[PathKind, range]] = {
    "--slot-save-path": ("folder", range(9222, 11670)),
    "--path": ("folder", range(11669, 11670)),
    "--mcp-servers-config": ("file", range(11669, 11670)),
    "--control-vector": ("file", range(6191, 6192)),
    "--control-vector-scaled": ("file", range(6191, 6192)),
}
ADAPTERS = ("--lora", "--lora-scaled")
ROUTER_PATHS: dict[str, PathKind] = {"--models-dir": "folder", "--models-preset": "file"}
TLS = ("--ssl-key-file", "--ssl-cert-file")


def check_paths(draft: LlamaDraft) -> Iterator[Finding]:
    options = (option for option in draft.args.options if option.flag and option.values)
    return check_named(
        draft, [file for option in options for file in _files_named_by(draft, option)]
    )


def _files_named_by(draft: LlamaDraft, option: Option) -> Iterator[Named]:
    """Yield the paths in an option, each with whether llama-server fails without it."""
    name, value, args = option.name, option.value or "", draft.args
    is_in_force = args.find(name) is option
    read = READ.unless(option.in_file and not is_in_force, "another setting overrides this one")
    with_model = read.unless(is_router(draft), "a router reads the file only when it loads a model")
    if name in OPENED_WHEN_PARSED:
        yield Named(option, value, OPENED_WHEN_PARSED[name], read)
    elif name in ADAPTERS:
        needed = with_model.unless(
            not is_in_force, "some builds may use only the flag's last value"
        )
        for path in _listed_paths(draft, option):
            yield Named(option, path, "file", needed, read="after loading")
    elif not value or not is_in_force:
        return
    elif name in NEEDED_BY_SOME_BUILDS:
        kind, builds = NEEDED_BY_SOME_BUILDS[name]
        needed = _on_builds(draft, read, builds)
        if name.startswith("--control"):
            for path in _listed_paths(draft, option):
                yield Named(option, path, kind, needed, read="after loading")
        else:
            yield Named(option, value, kind, needed)
    elif name in ROUTER_PATHS and is_router(draft):
        yield Named(option, value, ROUTER_PATHS[name], read)
    elif name in TLS and all(map(args.text, TLS)):
        yield Named(option, value, "file", read)


def _on_builds(draft: LlamaDraft, read: Known, builds: range) -> Known:
    version = install_on(draft.machine).version
    return read.unless(version not in builds, "some builds start without that path")


def _listed_paths(draft: LlamaDraft, option: Option) -> list[str]:
    """Return the paths in the value of a flag for adapters or control vectors.

    A newer build takes a list such as `a,b`, with a scale after a colon. A list with quotes is not
    parsed, so none of its paths is returned.
    """
    value, scaled = option.value or "", grammar_of(draft).synopses.get("--lora-scaled")
    if scaled is None or "," not in scaled.values:
        return [value]
    items = [] if '"' in value else value.split(",")
    if option.name.endswith("-scaled"):
        return [item.partition(":")[0] for item in items]
    return items
