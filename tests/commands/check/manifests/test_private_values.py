"""`check` prints nothing that came from an env file or a Secret."""

import base64

import pytest

from support.checking import check_files, check_one, pod, stack
from support.secrets import FORMATS, HALVES, SECRET, shows_secret

# Each case has the value of the variable V, and the part of a service that uses it.
USES = [
    (SECRET, {"command": "org/m --served-model-name ${V}"}),
    (SECRET, {"command": ["org/m", "--dtype=$V"]}),
    (SECRET, {"command": "org/m --max-model-len ${V:-9}"}),
    (SECRET, {"command": "org/m --max-modle-len=${V}"}),
    (SECRET, {"command": "org/m --swap-space ${V}"}),
    (SECRET, {"command": "org/m --guided-decoding-backend ${V}"}),
    (SECRET, {"command": "org/m --host ${V}.example.com"}),
    (SECRET, {"environment": {"VLLM_PORT": "tcp://${V}:80"}}),
    (SECRET, {"environment": ["VLLM_ATTENTION_BACKEND=${V}"]}),
    (SECRET, {"environment": {"PREFLIGHT_MODE": "${V}"}}),
    (SECRET, {"environment": {"PREFLIGHT_SKIP": "${V}"}}),
    (SECRET, {"environment": {"PREFLIGHT_CONFIG": "/etc/${V}.yaml"}}),
    (SECRET, {"image": "${V}/vllm-openai:${V}", "command": "org/m --swap-space 4"}),
    (SECRET, {"env_file": "${V}.env"}),
    (SECRET, {"extends": "${V}"}),
    (SECRET, {"extends": {"file": "${V}.yaml", "service": "b"}}),
    (SECRET, {"env_file": ".env", "entrypoint": ["sh", "-c", "vllm serve m --dtype $$V"]}),
    (SECRET, {"environment": ["V"], "entrypoint": ["sh", "-c", 'vllm serve "$${V}"']}),
    (SECRET, {"entrypoint": ["sh", "-c", "echo ${V}; python3 -m vllm.entrypoints.other"]}),
    (f"{SECRET}$unset", {"entrypoint": ["python3", "-m", "vllm.entrypoints.other", "${V}"]}),
    (f"{HALVES[0]}/{HALVES[1]}", {"command": "${V}"}),
    (f"{HALVES[0]},{HALVES[1]}", {"environment": {"CUDA_VISIBLE_DEVICES": "${V}"}}),
    (f"--seed {HALVES[0]} --dtype={HALVES[1]}", {"command": "org/m ${V}"}),
    (f"--seed {HALVES[0]} --dtype={HALVES[1]}", {"command": ["org/m", "${V}"]}),
    (f"{{'model': '{SECRET}'}}", {"command": ["org/m", "--speculative-config", "${V}"]}),
    (f"{HALVES[0]}'\\{HALVES[1]}", {"command": ["org/m", "--dtype", "${V}"]}),
]


def checked(variables, service, *options):
    manifest = stack(a={"command": "org/m", "gpus": "all"} | service)
    return check_files({"compose.yaml": manifest, ".env": variables}, *options)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(("value", "service"), USES, ids=str)
def test_no_format_shows_a_value_from_an_env_file(value, service, form):
    shown = checked(f"V={value}\n", service, "--format", form).text
    assert not shows_secret(shown), shown
    assert "compose.yaml" in shown or form in ("github", "sarif")


def test_a_reference_stands_for_the_value_and_the_value_is_still_judged():
    result = checked(f"KIND={SECRET}\n", {"command": "org/m --dtype $KIND"})
    assert (result.status, result.plan["argv"][-1]) == (78, "${KIND}")
    assert "--dtype ${KIND}" in result.text


def test_a_common_value_is_replaced_only_where_it_was_taken():
    variables = "PORT=8001\nONE=1\nNAME=model\nMORE=--max-logprobs 1\nUNUSED=org/m\n"
    own = "org/m --port ${PORT} -tp=$ONE --seed 1 --served-model-name ${NAME} ${MORE}"
    literal = "org/m --port 8001 -tp=1 --seed 1 --served-model-name model --max-logprobs 1"
    plan, plain = (checked(variables, {"command": each}).plan for each in (own, literal))
    assert " ".join(plan["argv"][2:]) == (
        "org/m --port ${PORT} -tp=${ONE} --seed 1 --served-model-name ${NAME} --max-logprobs ***"
    )
    said, plainly = ([each["message"] for each in one["findings"]] for one in (plan, plain))
    assert said == plainly


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    "data",
    [{"stringData": {"k": SECRET}}, {"data": {"k": base64.b64encode(SECRET.encode()).decode()}}],
)
def test_no_format_shows_a_value_from_a_secret(data, form):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}} | data
    env = [{"name": "V", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]
    manifest = pod(args=["org/m", "--seed=$(V)", f"--dtype={SECRET}"], env=env)
    result = check_one([secret, manifest], "--format", form)
    assert (result.status, shows_secret(result.text)) == (78, False)
