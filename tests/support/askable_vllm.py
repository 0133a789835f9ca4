"""This small package is laid out as vLLM, and has a parser that `prepare` can ask."""

import yaml

from support.planning import run

ARGUMENTS = """
import argparse

def size(text):
    return -1 if text == "auto" else int(text)

def main():
    parser = argparse.ArgumentParser()
    serve = parser.add_subparsers().add_parser("serve")
    serve.add_argument("model")
    serve.add_argument("--port", type=int)
    serve.add_argument("--host")
    serve.add_argument("--max-model-len", type=size)
    serve.add_argument("--dtype", choices=["auto", "float8"])
    for name in ("sizes", "shapes"):
        serve.add_argument(f"--{name}", f"-{name[:2]}", nargs="+")
    serve.add_argument("--fast", action=argparse.BooleanOptionalAction)
    parser.parse_args()
    raise SystemExit("it began to serve")
"""
SCRIPTS = "[console_scripts]\nvllm = vllm.moved.parser_args:main"
ASKABLE_PACKAGE = {
    "vllm/__init__.py": "import os\nos.makedirs(os.environ['IMPORTED'], 0o700, True)\n"
    "__version__ = '0.99.0'",
    "vllm/moved/parser_args.py": ARGUMENTS,
    "vllm/envs.py": 'environment_variables = {\n    "VLLM_PORT": int,\n}',
    "vllm-0.99.0.dist-info/METADATA": "Name: vllm\nVersion: 0.99.0",
    "vllm-0.99.0.dist-info/entry_points.txt": SCRIPTS,
}
PLUGIN = {
    "npu-1.0.dist-info/METADATA": "Name: npu\nVersion: 1.0",
    "npu-1.0.dist-info/entry_points.txt": "[vllm.platform_plugins]\nnew = npu:go\n\n[other]\na = b",
}


def install(env):
    return yaml.safe_load(run("snapshot", env=env).stdout)["vllm"]


def transformers(*more):
    pairs = "".join(
        f'("{kind}", "AnyConfig"), ' for kind in ("bert", "gpt2", "xlm-roberta", "llama", *more)
    )
    return {
        "transformers/__init__.py": "",
        "transformers/models/auto/configuration_auto.py": f"CONFIG_MAPPING_NAMES = dict([{pairs}])",
    }
