"""Test the repair of arguments that a manifest mangled."""

import pytest

from support.vllm_arguments import planned_flags


@pytest.mark.parametrize(
    ("given", "planned"),
    [
        (["--port 6379"], ["--port", "6379"]),
        (
            ["--port 1 --api-key k --enforce-eager"],
            ["--port", "1", "--api-key", "k", "--enforce-eager"],
        ),
        (["--port", "1 --enforce-eager"], ["--port", "1", "--enforce-eager"]),
        ([" --enforce-eager ", ""], ["--enforce-eager"]),
        (['--hf-overrides {"a": "b  c"}'], ["--hf-overrides", '{"a": "b  c"}']),
        (["--hf-overrides", "{'a': True}"], ["--hf-overrides", '{"a": true}']),
        (["--port", "$(PORT)"], ["--port", "81"]),
    ],
)
def test_items_as_manifests_mangle_them(given, planned):
    assert planned_flags(given, PORT=81) == planned


@pytest.mark.parametrize(
    "words",
    [
        ["--speculative-config", '{ "method":"ngram",\n "x": "\\u00e9 --port 1" }'],
        ["--chat-template", "{{ a }} --port $(X) 'b' "],
        ["--served-model-name", "my model", "8k"],
        ["-cc.mode=0", "--hf-overrides.a.b", "1"],
    ],
)
def test_text_and_json_arrive_byte_for_byte(words):
    assert planned_flags(words) == words
