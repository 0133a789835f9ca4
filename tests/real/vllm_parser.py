"""Runs in vLLM's own Python: parse each argument list on standard input with its real parser."""

import argparse
import json
import sys

from vllm.entrypoints.cli.serve import ServeSubcommand
from vllm.utils.argparse_utils import FlexibleArgumentParser

top = FlexibleArgumentParser()
serve = ServeSubcommand().subparser_init(top.add_subparsers(dest="subparser"))


def parse(argv):
    try:
        values = vars(top.parse_args(argv))
    except (SystemExit, Exception):
        return None
    values["model"] = values.pop("model_tag") or values["model"]
    return {key: repr(value) for key, value in values.items()}


def arity(action):
    return 1 if action.nargs is None else action.nargs


flags = {
    spelling: arity(action)
    for action in serve._actions
    if not isinstance(action, argparse._HelpAction)
    for spelling in action.option_strings
}
with open(sys.argv[1], "w") as out:
    json.dump({"flags": flags, "parsed": [parse(argv) for argv in json.load(sys.stdin)]}, out)
