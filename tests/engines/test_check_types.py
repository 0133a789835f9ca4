"""A third engine reaches `check` and `diagnose` through the `Engine` interface alone."""

import json
import subprocess
import sys

import pytest

# The commands gather the engines' patterns when they are imported, so this needs its own process.
WITH_FROB = """
import os
from entrypoint.engines.check_types import Images, ManifestWords
from entrypoint.engines.llama.definition import ENGINE, LlamaEngine
from entrypoint.engines.recognition import ENGINES

class Frob(LlamaEngine):
    name = title = "frob"
    crashes_folder = os.environ["FROB_CRASHES"]

    def images(self):
        return Images(ENGINE.images().install, "frob", "frobbers/frob", "frob")

    def manifest_words(self):
        return ManifestWords("--frobs", "FROB_", module_pattern="frob.serve")

ENGINES["frob"] = Frob()
from entrypoint.__main__ import main
main()
"""
SIGNATURES = """
- code: crash.askew
  order: 1
  match: 'frob (?P<number>\\d+) is askew'
  cause: frob {number} is askew
  fix: straighten it
  source: this test
  sample: frob 3 is askew
"""
LANDMARKS = "headers: ['^<([EW])> ']"


def run_with_frob(folder, command, text):
    (folder / "landmarks.yaml").write_text(LANDMARKS)
    (folder / "model.yaml").write_text(SIGNATURES)
    env = {"FROB_CRASHES": str(folder), "PYTHONPATH": ":".join(sys.path)}
    argv = [sys.executable, "-c", WITH_FROB, command, "--json", "-"]
    return json.loads(subprocess.check_output(argv, input=text, env=env, text=True))


@pytest.mark.parametrize(
    "service",
    [
        "{image: frobbers/frob}",
        "{image: team/own, command: [--frobs, '2']}",
        "{image: team/own, command: [python, -m, frob.serve]}",
    ],
)
def test_check_recognises_it(tmp_path, service):
    report = run_with_frob(tmp_path, "check", f"services: {{chat: {service}}}")
    assert [plan["engine"] for plan in report["plans"]] == ["frob"]


@pytest.mark.parametrize(("level", "codes"), [("E", ["crash.askew"]), ("W", [])])
def test_diagnose_reads_its_log(tmp_path, level, codes):
    report = run_with_frob(tmp_path, "diagnose", f"<{level}> frob 3 is askew\n")
    assert [finding["code"] for finding in report["findings"]] == codes
