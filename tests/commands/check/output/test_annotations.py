"""GitHub's workflow commands and SARIF put each finding on its line."""

from pathlib import Path

import pytest

from lab.manifest_tools import sarif_schema
from support.checking import check
from support.manifest_tree import REPOSITORY


def line_of(word, name):
    return next(n for n, line in enumerate(REPOSITORY[name].splitlines(), 1) if word in line)


@pytest.mark.usefixtures("repository")
def test_github_gets_each_finding_on_its_line():
    *commands, totals = check(".", "--format=github", "--quiet").text.splitlines()
    line = line_of("modle", "a/warned.yml")
    assert commands[0].startswith("::error file=b/refused%2C really.yaml,line=")
    assert commands[1].startswith(f"::warning file=a/warned.yml,line={line},title=args.unknown::")
    assert (len(commands), "%0AFix: " in commands[1], "1 refused" in totals) == (2, True, True)


@pytest.mark.usefixtures("repository")
def test_the_sarif_fits_its_schema():
    import jsonschema

    log = check(Path.cwd(), "--format", "sarif").json
    validator = jsonschema.Draft4Validator(
        sarif_schema(), format_checker=jsonschema.FormatChecker()
    )
    validator.validate(log)
    (run,) = log["runs"]
    rules = run["tool"]["driver"]["rules"]
    assert all(rules[each["ruleIndex"]]["id"] == each["ruleId"] for each in run["results"])
    assert run["results"][1]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a/warned.yml"},
        "region": {"startLine": line_of("modle", "a/warned.yml")},
    }
    run["results"][0]["level"] = "change"
    assert not validator.is_valid(log)
