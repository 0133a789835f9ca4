"""What this vLLM has: by its own record, else by its source and its version, else unknown."""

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
FIRST_TAGGED = Version("0.2")  # a build from a clone without tags calls itself 0.1.dev


class Release:
    def __init__(self, install: Vllm) -> None:
        self.install = install
        self._answers: dict[Trait, Known] = {}

    def __str__(self) -> str:
        return f"vLLM {self.install.version}" if self.install.version else "this vLLM"

    @cached_property
    def _stated(self) -> Version | None:
        try:
            version = Version((self.install.version or "").partition("+")[0])
        except InvalidVersion:
            return None
        return version if version >= FIRST_TAGGED else None

    @cached_property
    def checked(self) -> Known:
        """Whether it is among the releases that were read, so that what they do, it does."""
        version, oldest, newest = self._stated, table().releases[0], table().releases[-1]
        if version is None:
            return unknown(f"{self} has no version that dates it", True)
        if Version(version.base_version) > Version(newest):
            return unknown(f"{self} is newer than {newest}, the last that was checked", True)
        if version < Version(oldest):
            return unknown(f"{self} is older than {oldest}, the first that was checked", True)
        if version.is_devrelease:
            return unknown(f"{self} is a development build", True)
        if self.install.edited:
            return unknown(f"the source of {self} was edited after its install", True)
        return fact(f"{self} is among the releases that were checked")

    @cached_property
    def _place(self) -> int:
        """The release in the table that stands for it."""
        releases = table().releases
        if self._stated is not None:
            return max(0, bisect_right(releases, self._stated, key=Version) - 1)
        own = set(map(name_of, self.install.parser or self.install.flags or ()))

        def distance(place: int) -> int:
            return len(own ^ set(map(name_of, table().synopses(place))))

        return min(reversed(range(len(releases))), key=distance) if own else len(releases) - 1

    @property
    def nearest(self) -> str:
        return table().releases[self._place]

    def has(self, trait: Trait) -> Known:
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
        dated = self._is_past(trait.came, trait) if trait.came else fact(self.checked.basis)
        if trait.went:
            dated &= ~self._is_past(trait.went, trait)
        return dated if self.checked.yes else dated.presumed(self.checked.basis)

    def _is_past(self, span: ReleaseSpan, trait: Trait) -> Known:
        version = self._stated or Version(self.nearest)
        if version.is_postrelease:
            version = Version(version.base_version)
        before, after = map(Version, span)
        if before < version < after:
            reason = f"whether {self} {trait.meaning} changed between {before} and {after}"
            return unknown(reason, Version(version.base_version) == after)
        return fact(self.checked.basis, version >= after)

    @cached_property
    def _recorded(self) -> dict[str, str]:
        return by_spelling(self.install.parser or ())

    @cached_property
    def _tabled(self) -> dict[str, str]:
        return by_spelling(table().synopses(self._place))

    @cached_property
    def _next(self) -> dict[str, str]:
        """The following release's flags, where this version lies between two."""
        version, place = self._stated, self._place + 1
        is_between = version and version.base_version != Version(self.nearest).base_version
        if is_between and place < len(table().releases):
            return by_spelling(table().synopses(place))
        return self._tabled

    @cached_property
    def _scanned(self) -> frozenset[str]:
        return frozenset(self.install.flags or ())

    @cached_property
    def spellings(self) -> frozenset[str]:
        """Of every flag that it may have."""
        return frozenset(self._recorded or {*self._tabled, *self._scanned})

    def has_flag(self, name: str) -> Known:
        """By its name: a scan finds neither short spellings nor negations."""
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
        line = (self._recorded or self._tabled).get(name)
        return parse_synopsis(line) if line else None

    def describes(self, name: str) -> Known:
        """Whether `synopsis` is how this engine's parser has the flag, or lacks it."""
        if self._recorded:
            return fact(RECORD)
        if name in self._scanned and name not in self._tabled:
            return unknown(f"only the name of {name} is known")
        changed = self._tabled.get(name) != self._next.get(name)
        return self.checked.unless(changed, f"{name} changed around the time of {self}")

    def flag_takes(self, name: str, kind: str) -> Known:
        """`kind` is a word of the synopsis: `auto`, or `size` for suffixes such as 8k."""
        synopsis = self.synopsis(name)
        return self._as_described(name, synopsis is not None and kind in synopsis.takes)

    def _as_described(self, name: str, holds: bool) -> Known:
        described = self.describes(name)
        return fact(described.basis, holds) if described.yes else unknown(described.basis, holds)
