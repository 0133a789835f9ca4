"""The GitHub workflows that we ship are valid."""

import subprocess

from lab.deploy import tool
from support.cases import ROOT


def test_the_workflow_passes_actionlint():
    assert subprocess.run([tool("actionlint"), *ROOT.glob(".github/workflows/*")]).returncode == 0
