"""GPUs by name, for plans made away from the machine. A real start measures its own."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from entrypoint.core.errors import UsageError
from entrypoint.machine.facts import Gpu, Machine
from entrypoint.util.units import GIB, MIB
from entrypoint.util.words import LIKENESS

MOST_CARDS = 72  # one NVLink rack
UNIFIED = ("GB10",)
SYSTEM_SHARE = 4 * GIB  # of unified memory, held by an idle system; an allowance

_PROFILE = re.compile(r"(?:all-|mig[-_ /]?)*(\dg[._-]\d{1,3}gb)(?:[+.-]me\b)?")
_INSTANCE_TYPE = re.compile(r"(?:ml\.)?([a-z][\w-]*)\.(?:\d*xlarge|metal)")
# Words that makers, drivers and device plugins add, and that tell no two cards apart.
_FILLER = re.compile(
    r"nvidiacom|nvidia|tesla|geforce|rtx|amd|instinct|radeon(aipro|pro)?|rx"
    r"|generation|edition|shared|oam|vf$|vws$"
)


@dataclass(frozen=True)
class Card:
    name: str  # as `--gpu` and `fit` write it
    gpu: Gpu
    per_node: int  # the most in one usual machine
    source: str  # of its memory; the tables explain each
    other_names: tuple[str, ...] = ()
    profile: str | None = None  # of a MIG slice
    parent: str | None = None  # the name of the card that it is cut from

    @property
    def device(self) -> str:
        """What an engine must be built for."""
        return "rocm" if self.gpu.gfx else "cuda"

    @property
    def spellings(self) -> tuple[str, ...]:
        return self.name, self.gpu.name or "", *self.other_names


def _rows(table: str) -> Iterator[list[str]]:
    lines = Path(__file__).with_name(table).read_text().splitlines()
    _heading, *rows = (line for line in lines if not line.startswith("#"))
    return ([cell.strip() for cell in row.split("|")] for row in rows)


@cache
def catalogue() -> tuple[Card, ...]:
    """Smallest first."""
    whole = {}
    for name, product, target, mib, per_node, source, others in _rows("catalogue.txt"):
        gpu = Gpu(product, total=int(mib) * MIB, unified=name in UNIFIED)
        gpu = replace(gpu, gfx=target) if "gfx" in target else replace(gpu, capability=target)
        whole[name] = Card(name, gpu, int(per_node), source, tuple(others.split()))
    slices = []
    for parent, profile, mib, source in _rows("catalogue-mig.txt"):
        gpu = whole[parent].gpu
        gpu = replace(gpu, name=f"{gpu.name} MIG {profile}", total=int(mib) * MIB, mig=True)
        slices.append(Card(f"{parent}-MIG-{profile}", gpu, 1, source, (), profile, parent))
    return tuple(sorted([*whole.values(), *slices], key=lambda card: card.gpu.total or 0))


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _essence(name: str) -> str:
    return _FILLER.sub("", _letters(name))


def cards_named(name: str) -> tuple[Card, ...]:
    """All that it may mean, smallest first: `A100` and `nvidia.com/mig-1g.10gb` mean several.

    It takes a driver's product name, a node label or its value, a MIG resource or an AWS instance.
    """
    name = name.rpartition("=")[2].strip().strip("'\"").lower()
    if match := _PROFILE.search(name):
        return _slices(re.sub("[_-]", ".", match[1]), name[: match.start()] + name[match.end() :])
    if match := _INSTANCE_TYPE.fullmatch(name):
        name = match[1]
    whole = [card for card in catalogue() if not card.profile]
    # The whole spelling comes first: GKE's nvidia-tesla-a100 is only the smaller A100.
    for reduced in (_letters, _essence):
        wanted = reduced(name)
        if found := [card for card in whole if wanted in map(reduced, card.spellings)]:
            return tuple(found)
    return ()


def _slices(profile: str, parent: str) -> tuple[Card, ...]:
    found = [card for card in catalogue() if card.profile == profile]
    if not _essence(parent):
        return tuple(found)
    # The PCIe form of a card is cut as the card is.
    parents = {card.name.removesuffix("-PCIe") for card in cards_named(parent)}
    return tuple(card for card in found if card.parent in parents)


def parse_cards(text: str) -> tuple[tuple[Card, ...], int | None]:
    """`NAME[:COUNT]` as the cards that it may mean, and the count where there is one."""
    name, colon, count = text.rpartition(":") if ":" in text else (text, "", "")
    if colon and not (re.fullmatch(r"\s*[0-9]{1,3}\s*", count) and 0 < int(count) <= MOST_CARDS):
        raise UsageError(
            f"--gpu {text}: the count after the colon must be from 1 to {MOST_CARDS}, as in L4:2"
        )
    cards = cards_named(name)
    if not cards:
        raise UsageError(f"--gpu {text}: the catalogue has no such card; {_way_out(name)}")
    return cards, int(count) if colon else None


def parse_gpu(text: str) -> tuple[Card, int]:
    """`NAME[:COUNT]`. Of several cards with that name it takes the smallest."""
    cards, count = parse_cards(text)
    return cards[0], count or 1


def _way_out(name: str) -> str:
    names = {_essence(card.name): card.name for card in catalogue()}
    close = [
        names[key] for key in difflib.get_close_matches(_essence(name), names, cutoff=LIKENESS)
    ]
    guess = f"did you mean {' or '.join(close)}? " if close else ""
    return f"{guess}`llm-entrypoint fit --list` names them all, and --machine FILE describes any"


def with_gpus(machine: Machine, gpus: Sequence[Gpu]) -> Machine:
    """With these idle GPUs in place of its own."""
    memory = machine.memory
    if shared := next((gpu.total for gpu in gpus if gpu.unified), None):
        memory = replace(memory, total=shared, available=shared - SYSTEM_SHARE)
    return replace(machine, gpus=tuple(gpus), memory=memory)
