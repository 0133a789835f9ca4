"""The command line of `fit`."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from entrypoint.core.errors import UsageError
from entrypoint.engines.machine_source import machine_named
from entrypoint.machine.facts import Machine
from entrypoint.machine.gpu.catalogue import Card, parse_cards
from entrypoint.util.units import parse_whole

USAGE = (
    "fit MODEL [--context N] [--concurrency N] [--gpu NAME[:COUNT]]... [--machine FILE] [--json]"
    " [-- ARGS...]"
)
MOST = 2**31 - 1


@dataclass(frozen=True)
class Asked:
    model: str
    engine_args: Sequence[str]
    context: int | None
    concurrency: int
    cards: Sequence[tuple[Card, int | None]]
    node: Machine  # all but its GPUs holds for every option
    json: bool
    lists: bool


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; usage: {USAGE}")


def _positive(text: str) -> int:
    in_millions = text[-1:] in ("M", "m")  # as model cards state long contexts
    number = parse_whole(text[:-1] + "k" if in_millions else text)
    if number and in_millions:
        number *= 1024
    if number is None or not 0 < number <= MOST:
        raise argparse.ArgumentTypeError(f"{text!r} is not a count such as 8 or 32k")
    return number


def read_arguments(args: Sequence[str]) -> Asked:
    end = args.index("--") if "--" in args else len(args)
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("model", nargs="?")
    parser.add_argument("--context", type=_positive)
    parser.add_argument("--concurrency", type=_positive, default=1)
    parser.add_argument("--gpu", action="append", default=[])
    parser.add_argument("--machine")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--list", action="store_true")
    options, unknown = parser.parse_known_args(args[:end])
    if unknown:
        parser.error(f"{unknown[0]} is not an option of fit, and the engine's go after --")
    if not options.model and not options.list:
        parser.error("name a model: a folder, a GGUF file or a hub id")
    named = (parse_cards(text) for given in options.gpu for text in given.split(","))
    return Asked(
        model=options.model or "",
        engine_args=args[end + 1 :],
        context=options.context,
        concurrency=options.concurrency,
        cards=[(card, count) for cards, count in named for card in cards],
        node=machine_named(options.machine),
        json=options.json,
        lists=options.list,
    )
