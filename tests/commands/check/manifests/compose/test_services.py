"""The Compose files of one folder may complete each other."""

from support.checking import ALL_GPUS, check_files, stack


def test_a_second_compose_file_may_take_its_gpus_from_the_first():
    own = stack(a={"command": "org/m"})
    assert check_files({"compose.yaml": stack(a=ALL_GPUS), "compose.prod.yaml": own}).status == 0
    assert check_files({"compose.yaml": stack(b=ALL_GPUS), "compose.prod.yaml": own}).status == 78


def test_compose_files_that_complete_each_other():
    base, gpus = stack(a={"command": "org/m"}), {"services": {"a": {"gpus": "all"}}}
    assert check_files({"compose.yaml": base}).status == 78
    merged = check_files({"compose.yaml": base, "compose.override.yaml": gpus})
    assert (len(merged.json["plans"]), merged.codes("warning", "error")) == (1, [])
    optional = check_files({"compose.yaml": base, "compose.gpu.yaml": gpus})
    assert (optional.status, optional.codes("warning")) == (0, ["gpu.none"])
