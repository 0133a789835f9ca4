"""Answer which flags and traits the installed vLLM has, and how certain each answer is.

The best source is vLLM's own record. The next are a scan of its source, and its version.
"""

from bisect import bisect_right
from functools import cached_property

from packaging.version import InvalidVersion, Version

from entrypoint.core.certainty import Known, fact, unknown
from entrypoint.engines.vllm.install.facts import Vllm
from entrypoint.engines.vllm.install.flags import (
    Synopsis,
    by_spelling,
    name_of,
    parse_synopsis,
    table,
)
from entrypoint.engines.vllm.install.traits import ReleaseSpan, Trait

RECORD = "the engine's own record"
# A build from a clone without tags calls itself 0.1.dev, so a lower version means nothing.
FIRST_TAGGED = Version("0.2")


class Release:
    """A release answers questions about one install, using the table of checked releases."""

    def __init__(self, install: Vllm) -> None:
        self.install = install
        self._answers: dict[Trait, Known] = {}

    def __str__(self) -> str:
        return f"vLLM {self.install.version}" if self.install.version else "this vLLM"

    @cached_property
    def _version(self) -> Version | None:
        """Return the version without its local part, or None if it is missing or meaningless."""
        try:
            version = Version((self.install.version or "").partition("+")[0])
        except InvalidVersion:
            return None
        return version if version >= FIRST_TAGGED else None

    @cached_property
    def checked(self) -> Known:
        """Return whether this is an unedited release within the range that was checked."""
        version, oldest, newest = self._version, table().releases[0], table().releases[-1]
        if version is None:
            return unknown(f"{self} has no usable version number", True)
        if Version(version.base_version) > Version(newest):
            return unknown(f"{self} is newer than {newest}, the last that was checked", True)
        if version < Version(oldest):
            return unknown(f"{self} is older than {oldest}, the first that was checked", True)
        if version.is_devrelease:
            return unknown(f"{self} is a development build", True)
        if self.install.edited:
            return unknown(f"the source of {self} was edited after it was installed", True)
        return fact(f"{self} is among the releases that were checked")

    @cached_property
    def _table_index(self) -> int:
        """Return the index of the release in the flag table that stands for this one.

        That is the last release that is not newer, or else the oldest. Without a version, it is the
        release with the most similar flags, or the newest if no flags are known.
        """
        releases = table().releases
        if self._version is not None:
            return max(0, bisect_right(releases, self._version, key=Version) - 1)
        own_flags = set(map(name_of, self.install.parser or self.install.flags or ()))

        def distance(index: int) -> int:
            return len(own_flags ^ set(map(name_of, table().synopses(index))))

        return min(reversed(range(len(releases))), key=distance) if own_flags else len(releases) - 1

    @property
    def nearest(self) -> str:
        """Return the version of the checked release that stands for this one."""
        return table().releases[self._table_index]

    def has(self, trait: Trait) -> Known:
        """Return whether this vLLM has a trait, judging by its record, source or version."""
        if trait not in self._answers:
            self._answers[trait] = self._has(trait)
        return self._answers[trait]

    def _has(self, trait: Trait) -> Known:
        install = self.install
        if trait.sign and trait.sign.name in (install.traits or ()):
            return fact(f"the source of {self} shows that it {trait.meaning}")
        if trait.variable and install.variables:
            if install.parser:
                return fact(RECORD, trait.variable in install.variables)
            if trait.variable in install.variables:
                return fact(f"the source of {self} names {trait.variable}")
        by_version = self._is_past(trait.came, trait) if trait.came else fact(self.checked.basis)
        if trait.went:
            by_version &= ~self._is_past(trait.went, trait)
        return by_version if self.checked.yes else by_version.presumed(self.checked.basis)

    def _is_past(self, span: ReleaseSpan, trait: Trait) -> Known:
        """Return whether this release comes after the change that happened within `span`."""
        version = self._version or Version(self.nearest)
        if version.is_postrelease:
            version = Version(version.base_version)
        before, after = map(Version, span)
        if before < version < after:
            reason = (
                f"it is not known whether {self} {trait.meaning},"
                f" as that changed between {before} and {after}"
            )
            return unknown(reason, Version(version.base_version) == after)
        return fact(self.checked.basis, version >= after)

    @cached_property
    def _recorded(self) -> dict[str, str]:
        return by_spelling(self.install.parser or ())

    @cached_property
    def _in_table(self) -> dict[str, str]:
        return by_spelling(table().synopses(self._table_index))

    @cached_property
    def _in_next_release(self) -> dict[str, str]:
        """Return the next release's flags if this version lies between two, or else its own."""
        version, index = self._version, self._table_index + 1
        is_between = version and version.base_version != Version(self.nearest).base_version
        if is_between and index < len(table().releases):
            return by_spelling(table().synopses(index))
        return self._in_table

    @cached_property
    def _scanned(self) -> frozenset[str]:
        return frozenset(self.install.flags or ())

    @cached_property
    def spellings(self) -> frozenset[str]:
        """Return the spellings of every flag that this vLLM may have."""
        return frozenset(self._recorded or {*self._in_table, *self._scanned})

    def has_flag(self, name: str) -> Known:
        """Return whether this vLLM has a flag.

        Pass the flag's long name, because a scan finds neither short spellings nor negations.
        """
        if name in self._recorded:
            return fact(RECORD)
        if name in self._scanned:
            return fact(f"the source of {self} names {name}")
        found = self._as_described(name, self.synopsis(name) is not None)
        if found.likely and self._scanned:
            return unknown(f"a scan of the source of {self} did not find {name}")
        if found.no and self.install.platform_plugins:
            return unknown("a platform plugin may add flags")
        return found

    def synopsis(self, name: str) -> Synopsis | None:
        """Return a flag's synopsis from the record or else the table, or None if it is absent."""
        line = (self._recorded or self._in_table).get(name)
        return parse_synopsis(line) if line else None

    def describes(self, name: str) -> Known:
        """Return whether the result of `synopsis`, even None, is true of this vLLM's parser."""
        if self._recorded:
            return fact(RECORD)
        if name in self._scanned and name not in self._in_table:
            return unknown(f"{name} is known only by its name")
        changed = self._in_table.get(name) != self._in_next_release.get(name)
        return self.checked.unless(changed, f"{name} changed around the time of {self}")

    def flag_takes(self, name: str, kind: str) -> Known:
        """Return whether a flag accepts a kind of value.

        `kind` is a term of the synopsis, such as `auto`, or `size` for values like 8k.
        """
        synopsis = self.synopsis(name)
        return self._as_described(name, synopsis is not None and kind in synopsis.takes)

    def _as_described(self, name: str, holds: bool) -> Known:
        """Return `holds` as a fact if the flag's synopsis is certain, and as a guess otherwise."""
        described = self.describes(name)
        return fact(described.basis, holds) if described.yes else unknown(described.basis, holds)
