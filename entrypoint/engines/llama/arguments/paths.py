"""The flags with which llama-server reads a file. The model's companions are read with it."""

from collections.abc import Iterator

from entrypoint.core.certainty import Known
from entrypoint.core.finding import Finding
from entrypoint.engines.llama.arguments.grammar import LlamaDraft, grammar_of
from entrypoint.engines.llama.install.facts import install_on
from entrypoint.engines.llama.install.features import is_router
from entrypoint.model.files import READ
from entrypoint.request.arguments import Option
from entrypoint.rules.named_files import Named, PathKind, check_named

# Each was given an absent path on builds 6191, 9222 and 11669.
# These are opened as they are parsed, even where a later flag replaces them.
PARSED: dict[str, PathKind] = {
    "--chat-template-file": "file",
    "--grammar-file": "file",
    "--json-schema-file": "file",
    "--ui-config-file": "file",
    "--webui-config-file": "file",
    "--api-key-file": "either",
    "--media-path": "folder",
}
# The builds on which these stop the start. Others may pass over them.
STOPS_SOME: dict[str, tuple[PathKind, range]] = {
    "--slot-save-path": ("folder", range(9222, 11670)),
    "--path": ("folder", range(11669, 11670)),
    "--mcp-servers-config": ("file", range(11669, 11670)),
    "--control-vector": ("file", range(6191, 6192)),
    "--control-vector-scaled": ("file", range(6191, 6192)),
}
ADAPTERS = ("--lora", "--lora-scaled")
OF_ROUTER: dict[str, PathKind] = {"--models-dir": "folder", "--models-preset": "file"}
TLS = ("--ssl-key-file", "--ssl-cert-file")


def check_paths(draft: LlamaDraft) -> Iterator[Finding]:
    options = (option for option in draft.args.options if option.flag and option.values)
    return check_named(draft, [file for option in options for file in _named(draft, option)])


def _named(draft: LlamaDraft, option: Option) -> Iterator[Named]:
    name, value, args = option.name, option.value or "", draft.args
    is_in_force = args.find(name) is option
    read = READ.unless(option.in_file and not is_in_force, "a flag replaces it")
    with_model = read.unless(is_router(draft), "a router reads it only as it loads a model")
    if name in PARSED:
        yield Named(option, value, PARSED[name], read)
    elif name in ADAPTERS:
        needed = with_model.unless(not is_in_force, "a build may keep only the last")
        for path in _listed(draft, option):
            yield Named(option, path, "file", needed, read="after loading")
    elif not value or not is_in_force:
        return
    elif name in STOPS_SOME:
        kind, builds = STOPS_SOME[name]
        needed = _on_builds(draft, read, builds)
        if name.startswith("--control"):
            for path in _listed(draft, option):
                yield Named(option, path, kind, needed, read="after loading")
        else:
            yield Named(option, value, kind, needed)
    elif name in OF_ROUTER and is_router(draft):
        yield Named(option, value, OF_ROUTER[name], read)
    elif name in TLS and all(map(args.text, TLS)):
        yield Named(option, value, "file", read)


def _on_builds(draft: LlamaDraft, read: Known, builds: range) -> Known:
    version = install_on(draft.machine).version
    return read.unless(version not in builds, "some builds start without it")


def _listed(draft: LlamaDraft, option: Option) -> list[str]:
    """A newer build takes `a,b`, with a scale after a colon. Quoted items are not followed."""
    value, scaled = option.value or "", grammar_of(draft).synopses.get("--lora-scaled")
    if scaled is None or "," not in scaled.values:
        return [value]
    items = [] if '"' in value else value.split(",")
    if option.name.endswith("-scaled"):
        return [item.partition(":")[0] for item in items]
    return items
