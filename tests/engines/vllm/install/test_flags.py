"""Test the table of each vLLM release's flags."""

from entrypoint.engines.vllm.install.flags import TABLE, table
from lab.flag_table import render


def test_the_table_is_as_its_script_writes_it():
    known = table()
    asked = {version: known.synopses(place) for place, version in enumerate(known.releases)}
    assert render(asked) == TABLE.read_text()
