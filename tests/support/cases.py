"""Load the cases that the launcher was first written for."""

from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests/cases"
EMBEDDING_FLAGS = ("--device", "cpu", "--task", "embedding")


def small_cpu_pod(model):
    """Return the args and env of an InferenceService that mixes advice for several versions."""
    manifest = yaml.safe_load((CASES / "small-cpu-pod.yaml").read_text())
    (container,) = manifest["spec"]["predictor"]["containers"]
    args = [arg.replace("/models/model", str(model)) for arg in container["args"]]
    return args, {item["name"]: item["value"] for item in container["env"]}
