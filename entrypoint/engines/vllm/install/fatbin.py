"""Read which GPUs a library has kernels for, from the headers in its `.nv_fatbin` section.

NVIDIA does not document the layout, so the tests check it against nvcc's output.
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
ONLY_THIS_CHIP, THIS_FAMILY = 0x100000, 0x200000  # These flags give a target its `a` or `f` suffix.
# A container's header holds the magic number, a version, its own size and the content's size.
CONTAINER = struct.Struct("<IHHQ")
# An entry's header holds its kind, its own size, the payload's size, the architecture and flags.
ENTRY = struct.Struct("<H2xIQ12xI8xQ")
# The ELF header holds the section table's offset, entry size and count, and the index of the
# section that holds the names.
ELF_SECTIONS = struct.Struct("<40xQ10xHHH")
SECTION = struct.Struct("<I20xQQ24x")  # A section's header holds its name, offset and size.
MAX_ENTRIES = 100_000  # libtorch_cuda has about 3,000 entries.
NEEDED_NAMES_BYTES = 2**14
MAX_NAME_BYTES = 2**20

Read = Callable[[int, int], bytes]


class FatbinError(Exception):
    pass


@dataclass(frozen=True)
class Kernels:
    targets: tuple[str, ...]
    cuda_major: int | None  # This is the major version of the libcudart that the library links.


def read_kernels(file: BinaryIO) -> Kernels:
    """Return a library's GPU targets and CUDA version. Raise FatbinError if it is malformed."""
    size = os.fstat(file.fileno()).st_size
    # Only the headers are needed, and read-ahead would pull in hundreds of MB of payload.
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)

    def read(offset: int, length: int) -> bytes:
        if offset + length > size:
            raise FatbinError("a header lies past the end of the file")
        return os.pread(file.fileno(), length, offset)

    sections = _sections(read)
    offset, length = sections.get(b".dynstr", (0, 0))
    # The linker puts the names of needed libraries at one end of the string table or the other.
    span = min(length, NEEDED_NAMES_BYTES)
    ends = read(offset, span) + read(offset + length - span, span)
    runtime = re.search(rb"libcudart[\w-]*\.so\.(\d{1,3})", ends)
    units = _units(read, *sections.get(b".nv_fatbin", (0, 0)))
    return Kernels(baseline(list(units)), int(runtime[1]) if runtime else None)


def baseline(units: list[frozenset[str]]) -> tuple[str, ...]:
    """Return the set of targets that is most common among the compilation units.

    With the union of all sets, one unusual unit would make the whole library seem to support a GPU.
    """
    # Units that are built for one chip can outnumber the general units, which have several targets.
    general = [unit for unit in units if sum(target.startswith("sm_") for target in unit) > 2]
    counts = Counter(unit for unit in general or units if unit)
    if not counts:
        return ()
    common = max(counts, key=lambda unit: (counts[unit], len(unit)))
    return tuple(sorted(common, key=lambda target: (target[0] != "s", len(target), target)))


def _sections(read: Read) -> dict[bytes, tuple[int, int]]:
    """Return the offset and the size of each ELF section, by name."""
    header = read(0, ELF_SECTIONS.size)
    table, entry_size, count, names_index = ELF_SECTIONS.unpack(header)
    if header[:6] != b"\x7fELF\x02\x01" or entry_size != SECTION.size or names_index >= count:
        raise FatbinError("not a 64-bit little-endian ELF file")
    sections = list(SECTION.iter_unpack(read(table, count * entry_size)))
    _, names_at, names_size = sections[names_index]
    names = read(names_at, min(names_size, MAX_NAME_BYTES))
    return {names[name : name + 16].partition(b"\0")[0]: (at, size) for name, at, size in sections}


def _units(read: Read, offset: int, size: int) -> Iterator[frozenset[str]]:
    """Yield the targets of each compilation unit, which is one compiled source file."""
    end, entries_left = offset + size, MAX_ENTRIES
    while offset + CONTAINER.size <= end and entries_left > 0:
        magic, _, header_size, length = CONTAINER.unpack(read(offset, CONTAINER.size))
        entries_left -= 1
        if magic != MAGIC or header_size < CONTAINER.size:
            offset += 8  # Containers are aligned to 8 bytes.
            continue
        position, targets = offset + header_size, set()
        offset = position + length
        while position + ENTRY.size <= min(offset, end) and entries_left > 0:
            kind, header_size, payload, arch, flags = ENTRY.unpack(read(position, ENTRY.size))
            if header_size < ENTRY.size:
                raise FatbinError("an entry's header is too short")
            suffix = "f" if flags & THIS_FAMILY else ""
            if flags & ONLY_THIS_CHIP:
                suffix = "a"
            if kind in (PTX, CUBIN):
                targets.add(f"{'sm' if kind == CUBIN else 'compute'}_{arch}{suffix}")
            position += header_size + payload
            entries_left -= 1
        yield frozenset(targets)
    if entries_left <= 0:
        raise FatbinError(f"more than {MAX_ENTRIES:,} entries")
