"""Compose projects are read as the real `docker compose config` reads them."""

import json
import random

import pytest

from entrypoint.commands.check.manifests.container import DEFAULT_SHM, HIDDEN
from entrypoint.commands.check.manifests.inputs import read_input
from support.checking import as_text, check_files, stack
from support.compose import SHELL, compose_config
from support.trees import tree

ENV_FILES = {
    ".env": "# a comment\nSET=dot env # more\nEMPTY=\nBOTH=file\nexport QUOTED='$SET #'\n"
    'NESTED="${SET}\\n${UNSET:-d}"\n',
    "sub/.env": "SET=the parent wins\nOWN=sub\n",
    "vars.env": "A=top\nD=${SET}\n",
    "sub/vars.env": "A=sub\nE='x y'\n",
}
VALUES = [
    "plain",
    "$SET/${FROM_SHELL}",
    "${BOTH}",
    "${QUOTED}${NESTED}",
    "${EMPTY:-a}${EMPTY-b}",
    "${UNSET:-${ALSO_UNSET:-${SET}}}",
    "${SET:+a}${EMPTY:+b}${EMPTY+c}${UNSET+d}",
    "${OWN:-none}",
    "$$SET $${A}",
    '${UNSET:-{"a": 1}}',
    "${SET:?it is set}",
    "x${UNSET}",
]
STRINGS = [
    "--model ${SET} --port=${PORT:-80}",
    """-c "a 'b c' \\"d\\"" e\\ f '$$G' "" """,
    '--json {"a":1} \'{"b": 2}\'',
    "a b && c",
    "a\n  --b c\n",
]
OVERRIDES = ["compose.override.yaml", "docker-compose.override.yml"]
RESERVATIONS = [{"count": 2}, {"count": "all"}, {"device_ids": ["4", "${GPU:-5}"]}]


def fields(pick, is_override):
    """Return a service's fields, each as a line of YAML so that it can have a tag."""

    def words():
        return pick.choice([pick.choice(STRINGS), pick.sample(VALUES, 2), []])

    # Compose drops an entry that repeats a base's, even where a layer between them overrode that.
    values = [f"{value}.{pick.randrange(10**9)}" for value in VALUES]
    env = {name: pick.choice(values) for name in pick.sample(["A", "B", "SET"], 2)}
    env |= pick.choice([{}, {"FROM_SHELL": None}, {"UNSET": None}])
    listed = [name if value is None else f"{name}={value}" for name, value in env.items()]
    reservation = pick.choice(RESERVATIONS) | {"capabilities": ["gpu"]}
    limits = pick.choice([{"memory": "3g"}, {"cpus": "${CPUS:-1.5}"}, {"cpus": 2, "memory": "1g"}])
    resources = {"limits": limits, "reservations": {"devices": [reservation]}}
    choices = {
        "command": words(),
        "entrypoint": words(),
        "environment": pick.choice([env, listed]),
        "env_file": pick.choice(["vars.env", ["vars.env"]]),
        "shm_size": pick.choice(["1g", "${SHM:-512mb}"]),
        "deploy": {"resources": dict(pick.sample(sorted(resources.items()), pick.randint(1, 2)))},
        "ports": [f"{pick.randint(80, 82)}:{pick.randint(8000, 8002)}"],
        "read_only": True,
        "volumes": [f"./a:/{pick.choice('xy')}{pick.choice(['', ':ro'])}"],
    }
    for key in pick.sample(sorted(choices), pick.randint(2, 7)):
        tag = pick.choice(["", "", "", "", "!override ", "!reset "]) if is_override else ""
        yield f"{key}: {tag}{json.dumps(choices[key])}"


def project(seed):
    pick = random.Random(seed)

    def file(services, is_override=False):
        lines = ["services:"]
        for name, own in services.items():
            lines += [f"  {name}:", *(f"    {line}" for line in (*own, *fields(pick, is_override)))]
        return "\n".join(lines) + "\n"

    image = ["image: example/${NAME:-a}:1"]
    top = {"a": image, "b": ["extends: a"], "c": ["extends: {file: sub/base.yaml, service: y}"]}
    return ENV_FILES | {
        "compose.yaml": "include: [sub/included.yaml]\n" + file(top),
        pick.choice(OVERRIDES): file({"a": [], "c": []}, is_override=True),
        "sub/base.yaml": file({"x": image, "y": ["extends: {service: x}"]}),
        "sub/included.yaml": file({"d": image, "e": ["extends: {file: base.yaml, service: x}"]}),
    }


def ours(container):
    def blank(text):
        return text.replace(HIDDEN, "")

    return {
        "image": container.image,
        "words": [list(map(blank, words)) for words in (container.command, container.args)],
        "env": {name: blank(value) for name, value in container.env.items()},
        "sizes": (container.memory, container.shm, container.cpus),
        "ports": set(container.ports),
        "writable": container.writable and set(container.writable) - {"/dev/shm"},
        "gpus": container.devices.count,
    }


def theirs(service):
    def plain(text):
        return (text or "").replace("$$", "$")

    resources = service.get("deploy", {}).get("resources", {})
    requests = resources.get("reservations", {}).get("devices", [])
    ids = {gpu for each in requests for gpu in each.get("device_ids") or range(each["count"])}
    memory, cpus = map(resources.get("limits", {}).get, ("memory", "cpus"))
    writable = {each["target"] for each in service.get("volumes", []) if not each.get("read_only")}
    return {
        "image": service["image"],
        "words": [list(map(plain, service.get(key) or [])) for key in ("entrypoint", "command")],
        "env": {name: plain(value) for name, value in service.get("environment", {}).items()},
        "sizes": (
            memory and int(memory),
            int(service.get("shm_size", DEFAULT_SHM)),
            cpus and float(cpus),
        ),
        "ports": {port["target"] for port in service.get("ports", [])},
        "writable": writable if service.get("read_only") else None,
        "gpus": None if any(each.get("count") == -1 for each in requests) else len(ids),
    }


SEEDS = [*range(8), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(8, 200))]


@pytest.mark.parametrize("seed", SEEDS)
def test_our_reading_is_composes(seed, tmp_path):
    tree(tmp_path, project(seed))
    found = read_input([str(tmp_path / "compose.yaml")], SHELL)
    read = {each.node.key: ours(each) for load in found.workloads for each in load.containers}
    assert read == {name: theirs(service) for name, service in compose_config(tmp_path).items()}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"a.yaml": stack(a={"extends": "b"}, b={"extends": "a"})}, "extend each other"),
        ({"a.yaml": stack(a={"extends": "b"})}, "has no service b"),
        ({"a.yaml": stack() | {"include": ["a.yaml", "a.yaml"]}}, "include each other"),
        ({"a.yaml": stack() | {"include": ["b.yaml"]}}, "b.yaml does not exist"),
    ],
)
def test_compose_files_that_lead_nowhere(files, said):
    result = check_files({name: f"# vllm\n{as_text(each)}" for name, each in files.items()})
    assert (result.status, said in result.json["unread"][0]["message"]) == (2, True)
