"""Every command has its own help, and one parser reads the options of all of them."""

import subprocess
import sys

import pytest

from entrypoint import cli
from entrypoint.commands.options import COMMANDS, parse_options
from entrypoint.commands.overview import overview

ENGINE_WORDS = [
    ["-hf", "org/name"],
    ["--gpu-memory-utilization", "0.8", "--json-schema", "{}"],
    ["--mach", "x", "--js"],
    ["org/name", "--", "", "-h", "--help", "--chat-template=--"],
]


def call(*args):
    try:
        return cli.main(["llm-entrypoint", *args])
    except SystemExit as ended:
        return ended.code


def test_every_command_has_a_module_and_is_in_the_overview():
    assert list(COMMANDS) == list(cli.COMMAND_MODULES)
    assert [name for name in COMMANDS if f"llm-entrypoint {name}" not in overview()] == []


@pytest.mark.parametrize("option", ["-h", "--help"])
@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_prints_its_own_help(command, option, capsys):
    assert call(command, option) == 0
    printed = capsys.readouterr().out
    assert printed.startswith(f"usage: llm-entrypoint {command}")
    assert [name for name in COMMANDS if COMMANDS[name].summary in printed] == [command]
    assert max(map(len, printed.splitlines())) <= 100


@pytest.mark.parametrize(
    ("args", "option"),
    [
        (["plan", "--json"], "--gpu NAME[:COUNT]"),
        (["check", "a.yaml"], "--fail-on"),
        (["fit", "org/name"], "--concurrency N"),
    ],
)
def test_help_may_follow_other_words(args, option, capsys):
    assert call(*args, "--help") == 0
    assert f"\n  {option}" in capsys.readouterr().out


@pytest.mark.parametrize("words", ENGINE_WORDS)
@pytest.mark.parametrize(
    "own",
    [
        ["plan"],
        ["plan", "--gpu", "L4", "--machine=m.yaml", "--json"],
        ["plan", "--json", "--"],
        ["fit", "--json", "org/name", "--"],
    ],
)
def test_the_engines_arguments_pass_untouched(own, words):
    assert parse_options(own[0], own[1:] + words).engine_args == words


def test_after_two_dashes_even_our_own_options_are_the_engines():
    options = parse_options("plan", ["--gpu=L4", "--", "--json", "--help"])
    assert (options.gpu, options.json, options.engine_args) == ("L4", False, ["--json", "--help"])


def test_options_may_stand_between_the_paths_of_check():
    options = parse_options("check", ["a", "--skip", "x", "-", "--json", "--skip=y", "b"])
    assert (options.paths, options.skip, options.format) == (["a", "-", "b"], ["x", "y"], "json")


@pytest.mark.parametrize(
    ("args", "file"), [(["--json", "a"], "a"), (["-", "--json"], "-"), (["--", "-a"], "-a")]
)
def test_the_log_may_stand_anywhere(args, file):
    assert parse_options("diagnose", args).file == file


@pytest.mark.parametrize(("text", "tokens"), [("8192", 8192), ("32k", 32768), ("1M", 2**20)])
def test_a_context_may_have_a_unit(text, tokens):
    assert parse_options("fit", ["m", "--context", text]).context == tokens


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["plan", "--gpu"], "--gpu: expected one argument"),
        (["plan", "--machine", "--", "m"], "--machine: expected one argument"),
        (["plan", "--machine=--", "m"], "--machine: expected one argument"),
        (["plan", "m", "--json"], "put --json right after `plan`"),
        (["check"], "required: PATH"),
        (["check", "a", "--qui"], "unrecognized arguments: --qui"),
        (["check", "a", "--format", "xml"], "invalid choice"),
        (["fit"], "name a model"),
        (["fit", "m", "--con", "1"], "--con is not an option of fit"),
        (["fit", "m", "-hf", "x"], "go after --"),
        (["diagnose", "--js", "a"], "unrecognized arguments: --js"),
        (["diagnose", "a", "b"], "unrecognized arguments: b"),
        (["snapshot", "--json"], "unrecognized arguments: --json"),
        (["health", "now"], "unrecognized arguments: now"),
        (["prepare", "a\nb"], "unrecognized arguments"),
        (["copy-to", ""], "does not name a folder"),
        (["copy-to", "-"], "does not name a folder"),
        (["explain"], "required: CODE"),
        (["health", "--api-key", "s3cr3t-value"], "--api-key ***"),
    ],
)
def test_a_wrong_call_is_one_masked_line_with_status_2(args, said, capsys):
    assert call(*args) == 2
    printed = capsys.readouterr()
    (line,) = printed.err.splitlines()
    assert (printed.out, said in line) == ("", True)
    assert line.endswith(f"see `llm-entrypoint {args[0]} --help`")


def test_a_start_does_not_import_the_parser(tmp_path):
    engine = tmp_path / "llama-server"
    engine.write_text("#!/bin/sh\n")
    engine.chmod(0o755)
    command = [sys.executable, "-X", "importtime", "-m", "entrypoint", "-m", "/absent.gguf"]
    ran = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "entrypoint.start" in imported
    assert imported & {"argparse", "charset_normalizer"} == set()
