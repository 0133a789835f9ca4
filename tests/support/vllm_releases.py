"""Describe vLLM releases, including one that is later than any that was checked."""

from packaging.version import Version

from entrypoint.engines.vllm.install.facts import Vllm
from entrypoint.engines.vllm.install.flags import table
from entrypoint.engines.vllm.install.release import Release

NEWEST_VERSION = table().releases[-1]
_NEWEST = Version(NEWEST_VERSION)
# No one has checked these versions, which follow the newest one in the table.
NEXT_VERSION = f"{_NEWEST.major}.{_NEWEST.minor + 1}.0"
NEXT_PATCH = f"{_NEWEST.major}.{_NEWEST.minor}.{_NEWEST.micro + 1}"
NEWEST = table().synopses(len(table().releases) - 1)
NEW_FLAGS = ["--new-list | + | text", "--new-switch / --no-new-switch | 0"]
LATER_PARSER = [line.replace("float32 half", "float32 float8 half") for line in NEWEST] + NEW_FLAGS
LATER_SCAN = [line.split()[0] for line in LATER_PARSER]
LATER = {
    "described": {"version": "0.99.0"},
    "scanned": {"version": "0.99.0", "flags": LATER_SCAN, "traits": []},
    "recorded": {"version": "0.99.0", "parser": LATER_PARSER, "traits": []},
    "untagged": {"version": "0.1.dev1+gabc", "flags": LATER_SCAN, "traits": []},
    "edited": {"version": NEWEST_VERSION, "flags": LATER_SCAN, "traits": [], "edited": True},
}


def release(version, **install):
    return Release(Vllm(version=version, **install))
