"""Write down, as JSON, which flags, variables, models and parsers the installed vLLM has.

vLLM's own interpreter runs this script. It uses only the standard library, and the launcher never
imports it. An answer that cannot be obtained is written as null, which means unknown.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import runpy
import sys
from collections.abc import Callable, Iterable
from importlib import import_module, metadata
from importlib.util import find_spec
from typing import Any, NoReturn

SERVER_MODULES = (
    "vllm.entrypoints.openai.api_server",
    "vllm.entrypoints.launchers.api_server.entry",
)
# This maps each kind of value that a flag's converter may accept to a sample of it.
SAMPLES = {"int": "1", "float": "0.5", "size": "1k", "auto": "auto", "none": "None", "json": "{}"}
ANY_TEXT, BROKEN_JSON = "any text", "{a}"


class ParserBuilt(BaseException):
    """This exception carries the finished parser out of vLLM, past its `except Exception`."""


def entry_points(group: str) -> list[metadata.EntryPoint]:
    points = (point for package in metadata.distributions() for point in package.entry_points)
    return [point for point in points if point.group == group]


def stand_in_for_a_device() -> None:
    """Make vLLM assume a CPU if it detects no device.

    vLLM needs a device to build its parser's defaults, and a build host has no GPU.
    """
    with contextlib.suppress(ImportError, AttributeError):
        platform = import_module("vllm.platforms").current_platform
        if not platform.device_type:
            platform.device_type = "cpu"


def server_parser() -> argparse.ArgumentParser:
    """Return the argparse parser of vLLM's server.

    The real command is started, and stopped as it begins to parse. That works wherever a release
    keeps the code that builds its parser.
    """

    def stop(parser: argparse.ArgumentParser, *args: Any, **options: Any) -> Any:
        if serving := _serve_parser(parser):
            raise ParserBuilt(serving)
        return parse(parser, *args, **options)

    parse = argparse.ArgumentParser.parse_known_args
    setattr(argparse.ArgumentParser, "parse_known_args", stop)  # noqa: B010
    scripts = [point for point in entry_points("console_scripts") if point.name == "vllm"]
    try:
        if scripts:
            sys.argv = ["vllm", "serve", "model"]
            scripts[0].load()()
        else:
            module = next(filter(_is_installed, SERVER_MODULES), SERVER_MODULES[0])
            sys.argv = [module]
            runpy.run_module(module, run_name="__main__")
    except ParserBuilt as built:
        parser: argparse.ArgumentParser = built.args[0]
        return parser
    finally:
        setattr(argparse.ArgumentParser, "parse_known_args", parse)  # noqa: B010
    raise RuntimeError("vLLM built no argparse parser for its server")


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # A package above the module is absent.
        return False


def _serve_parser(parser: argparse.ArgumentParser) -> argparse.ArgumentParser | None:
    """Return this parser or its `serve` subparser, if that has the server's flags, or else None."""
    for action in parser._actions:
        if isinstance(action.choices, dict) and "serve" in action.choices:
            parser = action.choices["serve"]
            break
    return parser if "--max-model-len" in parser._option_string_actions else None


def synopsis(parser: argparse.ArgumentParser, action: argparse.Action) -> str:
    """Return one line that describes a flag, such as `--dtype | 1 | text | auto half`.

    The fields are the spellings, the arity, the kinds of value and the choices. The spellings that
    turn a switch off follow a slash.
    """
    # The parser also takes spellings that the action hides from --help.
    spellings = [name for name, owner in parser._option_string_actions.items() if owner is action]
    spellings.sort(key=lambda name: not name.startswith("--"))
    negations = [name for name in spellings if _turns_off(parser, action, name)]
    names = [name for name in spellings if name not in negations]
    if negations:
        names += ["/", *negations]
    # The launcher also reads an underscore in a flag as a dash.
    names = [name.replace("_", "-") for name in names]
    arity = 1 if action.nargs is None else action.nargs
    choices = sorted(str(choice) for choice in action.choices or ())
    fields = (names, [str(arity)], _accepted_kinds(action.type) if arity else [], choices)
    return " | ".join(" ".join(field) for field in fields).rstrip(" |")


def _turns_off(parser: argparse.ArgumentParser, action: argparse.Action, spelling: str) -> bool:
    if not isinstance(action, argparse.BooleanOptionalAction):
        return False
    values = argparse.Namespace()
    action(parser, values, [], spelling)
    return getattr(values, action.dest, None) is False


def _accepted_kinds(convert: Any) -> list[str]:
    """Return the kinds of value that a flag's converter accepts.

    Python's own converters are recognised. vLLM's are tried on samples, because their names do not
    say what they accept.
    """
    if convert in (int, float):
        return [convert.__name__]
    if convert in (None, str):
        return ["text"]

    def accepts(text: str) -> bool:
        try:
            convert(text)
        except (Exception, SystemExit):
            return False
        return True

    if accepts(ANY_TEXT):
        return ["custom", "text"] if accepts(BROKEN_JSON) else ["custom", "text", "json"]
    return ["custom", *(kind for kind, text in SAMPLES.items() if accepts(text))]


def attribute(name: str, *modules: str) -> Any:
    """Return an attribute from the first of these modules that has it.

    If none has it, search every vLLM module that is loaded, because releases move things.
    """
    for module in modules:
        with contextlib.suppress(ImportError, AttributeError):
            return getattr(import_module(module), name)
    loaded = [module for path, module in list(sys.modules.items()) if path.startswith("vllm.")]
    return next(vars(module)[name] for module in loaded if name in vars(module))


def registered(manager: Any) -> Iterable[str]:
    """Return the names that a manager of tool parsers or reasoning parsers knows."""
    if hasattr(manager, "list_registered"):
        return list(manager.list_registered())
    return list(getattr(manager, "tool_parsers", None) or manager.reasoning_parsers)


def configs() -> Iterable[str]:
    """Return the model types for which vLLM has its own config class."""
    return list(attribute("_CONFIG_REGISTRY", "vllm.transformers_utils.config"))


def model_types() -> Iterable[str]:
    table = attribute("CONFIG_MAPPING_NAMES", "transformers.models.auto.configuration_auto")
    return [*table, *configs()]


QUESTIONS: dict[str, Callable[[], Iterable[str]]] = {
    "variables": lambda: attribute("environment_variables", "vllm.envs"),
    "architectures": lambda: attribute("ModelRegistry", "vllm").get_supported_archs(),
    "configs": configs,
    "model_types": model_types,
    "tool_parsers": lambda: registered(attribute("ToolParserManager", "vllm.tool_parsers")),
    "reasoning_parsers": lambda: registered(attribute("ReasoningParserManager", "vllm.reasoning")),
    "quantizations": lambda: attribute(
        "QUANTIZATION_METHODS", "vllm.model_executor.layers.quantization"
    ),
    "general_plugins": lambda: [
        point.name
        for point in entry_points("vllm.general_plugins")
        if not point.value.startswith("vllm.")
    ],
    "platform_plugins": lambda: [point.name for point in entry_points("vllm.platform_plugins")],
}


def answer(question: Callable[[], Iterable[str]]) -> list[str] | None:
    """Return a question's sorted answer, or None if this release cannot answer it."""
    try:
        return sorted(set(question()))
    except Exception:  # This release keeps the list elsewhere, or does not have it.
        return None


def imported_files() -> Iterable[str]:
    """Yield the path of each loaded module's bytecode, or else of the module itself."""
    for module in filter(None, list(sys.modules.values())):
        path = vars(module).get("__cached__") or vars(module).get("__file__")
        if isinstance(path, str) and os.path.isabs(path):
            yield path


def main(out: str) -> NoReturn:
    package = import_module("vllm")
    stand_in_for_a_device()
    parser = server_parser()
    imports = list(imported_files())
    actions = [
        action for action in parser._actions if action.option_strings and action.dest != "help"
    ]
    answers = {name: answer(question) for name, question in QUESTIONS.items()}
    answers["parser"] = sorted(synopsis(parser, action) for action in actions)
    folder = os.path.dirname(package.__file__ or "")
    paths = (vars(module).get("__file__") for module in list(sys.modules.values()) if module)
    sources = sorted(
        {path for path in paths if isinstance(path, str) and path.startswith(folder + os.sep)}
    )
    with open(out, "w") as file:
        about_install = {
            "imports": imports,
            "version": package.__version__,
            "folder": folder,
            "sources": sources,
        }
        json.dump({**about_install, "answers": answers}, file)
    os._exit(0)  # A normal exit would wait for any threads that vLLM's imports started.


if __name__ == "__main__":
    del sys.path[0]  # The modules in this script's folder must not hide those that vLLM imports.
    main(sys.argv[1])
