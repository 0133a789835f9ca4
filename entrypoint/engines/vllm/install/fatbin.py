"""Which GPUs a library has kernels for, from the headers in its `.nv_fatbin` section.

NVIDIA does not document the layout; it is checked against nvcc's output in the tests.
"""

import os
import re
import struct
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

MAGIC = 0xBA55ED50
PTX, CUBIN = 1, 2
ONLY_THIS_CHIP, THIS_FAMILY = 0x100000, 0x200000  # the `a` and `f` suffixes
CONTAINER = struct.Struct("<IHHQ")  # magic, version, header size, size
ENTRY = struct.Struct("<H2xIQ12xI8xQ")  # kind, header size, payload size, arch, flags
ELF_SECTIONS = struct.Struct("<40xQ10xHHH")  # table offset, entry size, count, names' index
SECTION = struct.Struct("<I20xQQ24x")  # name, offset, size
MAX_ENTRIES = 100_000  # libtorch_cuda has about 3,000
NEEDED_NAMES_BYTES = 2**14
MAX_NAME_BYTES = 2**20

Read = Callable[[int, int], bytes]


class FatbinError(Exception):
    pass


@dataclass(frozen=True)
class Kernels:
    targets: tuple[str, ...]
    cuda_major: int | None  # of the libcudart that it links


def read_kernels(file: BinaryIO) -> Kernels:
    size = os.fstat(file.fileno()).st_size
    if hasattr(os, "posix_fadvise"):  # read-ahead would pull in hundreds of MB of payload
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)

    def read(offset: int, length: int) -> bytes:
        if offset + length > size:
            raise FatbinError("a header lies past the end of the file")
        return os.pread(file.fileno(), length, offset)

    sections = _sections(read)
    offset, length = sections.get(b".dynstr", (0, 0))
    # The linker puts the names of needed libraries at either end.
    span = min(length, NEEDED_NAMES_BYTES)
    ends = read(offset, span) + read(offset + length - span, span)
    runtime = re.search(rb"libcudart[\w-]*\.so\.(\d{1,3})", ends)
    units = _units(read, *sections.get(b".nv_fatbin", (0, 0)))
    return Kernels(baseline(list(units)), int(runtime[1]) if runtime else None)


def baseline(units: list[frozenset[str]]) -> tuple[str, ...]:
    """The most common set of targets. A union would let one stray unit cover every GPU."""
    # Units for one chip alone can outnumber the general ones, which name several.
    general = [unit for unit in units if sum(t.startswith("sm_") for t in unit) > 2] or units
    counts = Counter(unit for unit in general if unit)
    if not counts:
        return ()
    common = max(counts, key=lambda unit: (counts[unit], len(unit)))
    return tuple(sorted(common, key=lambda target: (target[0] != "s", len(target), target)))


def _sections(read: Read) -> dict[bytes, tuple[int, int]]:
    header = read(0, ELF_SECTIONS.size)
    table, entry_size, count, names_index = ELF_SECTIONS.unpack(header)
    if header[:6] != b"\x7fELF\x02\x01" or entry_size != SECTION.size or names_index >= count:
        raise FatbinError("not a 64-bit little-endian ELF file")
    sections = list(SECTION.iter_unpack(read(table, count * entry_size)))
    _, names_at, names_size = sections[names_index]
    names = read(names_at, min(names_size, MAX_NAME_BYTES))
    return {names[name : name + 16].partition(b"\0")[0]: (at, size) for name, at, size in sections}


def _units(read: Read, offset: int, size: int) -> Iterator[frozenset[str]]:
    """The targets of each compiled source file."""
    end, budget = offset + size, MAX_ENTRIES
    while offset + CONTAINER.size <= end and budget > 0:
        magic, _, header_size, length = CONTAINER.unpack(read(offset, CONTAINER.size))
        budget -= 1
        if magic != MAGIC or header_size < CONTAINER.size:
            offset += 8  # containers are aligned
            continue
        at, targets = offset + header_size, set()
        offset = at + length
        while at + ENTRY.size <= min(offset, end) and budget > 0:
            kind, header_size, payload, arch, flags = ENTRY.unpack(read(at, ENTRY.size))
            if header_size < ENTRY.size:
                raise FatbinError("an entry's header is too short")
            suffix = "f" if flags & THIS_FAMILY else ""
            if flags & ONLY_THIS_CHIP:
                suffix = "a"
            if kind in (PTX, CUBIN):
                targets.add(f"{'sm' if kind == CUBIN else 'compute'}_{arch}{suffix}")
            at, budget = at + header_size + payload, budget - 1
        yield frozenset(targets)
    if budget <= 0:
        raise FatbinError(f"more than {MAX_ENTRIES:,} entries")
