"""Run by vLLM's own interpreter: write down what the installed engine has, as JSON.

It uses only the standard library, and is never imported by the launcher. A part that cannot be
asked is null, which is unknown.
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
from typing import Any, NoReturn

API_SERVER = "vllm.entrypoints.openai.api_server"
# What a flag's converter may take, and a value of that kind.
SAMPLES = {"int": "1", "float": "0.5", "size": "1k", "auto": "auto", "none": "None", "json": "{}"}
ANY_TEXT, BROKEN_JSON = "any text", "{a}"


class Built(BaseException):
    """Carries the finished parser out of vLLM, past its own `except Exception`."""


def entry_points(group: str) -> list[metadata.EntryPoint]:
    points = (point for package in metadata.distributions() for point in package.entry_points)
    return [point for point in points if point.group == group]


def stand_in_for_a_device() -> None:
    """The parser builds a default device's settings, and a build host has no GPU."""
    with contextlib.suppress(ImportError, AttributeError):
        platform = import_module("vllm.platforms").current_platform
        if not platform.device_type:
            platform.device_type = "cpu"


def server_parser() -> argparse.ArgumentParser:
    """Start the command itself, and stop it as it begins to parse. No module's path is assumed."""

    def stop(parser: argparse.ArgumentParser, *args: Any, **options: Any) -> Any:
        if serving := _serving(parser):
            raise Built(serving)
        return parse(parser, *args, **options)

    parse = argparse.ArgumentParser.parse_known_args
    setattr(argparse.ArgumentParser, "parse_known_args", stop)  # noqa: B010
    scripts = [point for point in entry_points("console_scripts") if point.name == "vllm"]
    try:
        if scripts:
            sys.argv = ["vllm", "serve", "model"]
            scripts[0].load()()
        else:
            sys.argv = [API_SERVER]
            runpy.run_module(API_SERVER, run_name="__main__")
    except Built as built:
        parser: argparse.ArgumentParser = built.args[0]
        return parser
    finally:
        setattr(argparse.ArgumentParser, "parse_known_args", parse)  # noqa: B010
    raise RuntimeError("vLLM built no argparse parser for its server")


def _serving(parser: argparse.ArgumentParser) -> argparse.ArgumentParser | None:
    for action in parser._actions:
        if isinstance(action.choices, dict) and "serve" in action.choices:
            parser = action.choices["serve"]
            break
    return parser if "--max-model-len" in parser._option_string_actions else None


def synopsis(parser: argparse.ArgumentParser, action: argparse.Action) -> str:
    """`--dtype | 1 | text | auto half`: the spellings, the arity, the type and the choices.

    The spellings that turn a switch off follow a slash.
    """
    # The parser also takes spellings that the action hides from --help.
    spellings = [name for name, its in parser._option_string_actions.items() if its is action]
    spellings.sort(key=lambda name: not name.startswith("--"))
    off = [name for name in spellings if _turns_off(parser, action, name)]
    names = [name for name in spellings if name not in off] + (["/", *off] if off else [])
    names = [name.replace("_", "-") for name in names]  # as we read every spelling
    arity = 1 if action.nargs is None else action.nargs
    choices = sorted(str(choice) for choice in action.choices or ())
    fields = (names, [str(arity)], _takes(action.type) if arity else [], choices)
    return " | ".join(" ".join(field) for field in fields).rstrip(" |")


def _turns_off(parser: argparse.ArgumentParser, action: argparse.Action, spelling: str) -> bool:
    if not isinstance(action, argparse.BooleanOptionalAction):
        return False
    values = argparse.Namespace()
    action(parser, values, [], spelling)
    return getattr(values, action.dest, None) is False


def _takes(convert: Any) -> list[str]:
    """Python's own converters are named. vLLM's are tried, as their names say nothing."""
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
    """From the first of these modules that has it. Else from any of vLLM's that is loaded."""
    for module in modules:
        with contextlib.suppress(ImportError, AttributeError):
            return getattr(import_module(module), name)
    loaded = [module for path, module in list(sys.modules.items()) if path.startswith("vllm.")]
    return next(vars(module)[name] for module in loaded if name in vars(module))


def registered(manager: Any) -> Iterable[str]:
    if hasattr(manager, "list_registered"):
        return list(manager.list_registered())
    return list(getattr(manager, "tool_parsers", None) or manager.reasoning_parsers)


def configs() -> Iterable[str]:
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
    try:
        return sorted(set(question()))
    except Exception:  # this version keeps it elsewhere, or has none
        return None


def imported_files() -> Iterable[str]:
    for module in filter(None, list(sys.modules.values())):
        path = vars(module).get("__cached__") or vars(module).get("__file__")
        if isinstance(path, str) and os.path.isabs(path):
            yield path


def main(out: str) -> NoReturn:
    package = import_module("vllm")
    stand_in_for_a_device()
    parser = server_parser()
    imports = list(imported_files())
    actions = [a for a in parser._actions if a.option_strings and a.dest != "help"]
    answers = {name: answer(question) for name, question in QUESTIONS.items()}
    answers["parser"] = sorted(synopsis(parser, action) for action in actions)
    folder = os.path.dirname(package.__file__ or "")
    paths = (vars(module).get("__file__") for module in list(sys.modules.values()) if module)
    sources = sorted({p for p in paths if isinstance(p, str) and p.startswith(folder + os.sep)})
    with open(out, "w") as file:
        whole = {
            "imports": imports,
            "version": package.__version__,
            "folder": folder,
            "sources": sources,
        }
        json.dump({**whole, "answers": answers}, file)
    os._exit(0)  # vLLM's imports may have left threads


if __name__ == "__main__":
    del sys.path[0]  # this folder's modules must not hide the engine's
    main(sys.argv[1])
