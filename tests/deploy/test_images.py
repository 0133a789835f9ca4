"""The Dockerfiles and their pins agree with each other and with the project."""

import re
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.cases import ROOT


def test_every_dockerfile_builds_the_same_launcher():
    stage = r"(?s)(ARG BUILD_BASE=\S+).*?(FROM \S+ AS launcher\n.*?)\n\n"
    stages = {re.search(stage, path.read_text()).groups() for path in ROOT.glob("Dockerfile*")}
    assert len(stages) == 1


def test_the_pins_meet_the_projects_requirements():
    text = (ROOT / "scripts/image/requirements.txt").read_text()
    pins = dict(re.findall(r"(\S+)==(\S+) \\\n +--hash=sha256:", text))
    for needed in map(Requirement, metadata.requires("llm-entrypoint")):
        if not needed.marker and needed.name != "gguf":
            assert pins[canonicalize_name(needed.name)] in needed.specifier
