"""Read `--config` as vLLM will, so that its values count as the user's. This step touches files."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from entrypoint.engines.vllm.grammar import VllmDraft
from entrypoint.model.facts import Checkpoint
from entrypoint.plan import Finding, Refusal, Reword, SetFlag, change, error, info
from entrypoint.request.arguments import POSITIONAL, Option
from entrypoint.rules.draft import Learned

CODE = "args.config-file"


def read_config(draft: VllmDraft) -> Iterator[Finding | Learned[Checkpoint]]:
    given = [option for option in draft.args.typed if option.name == "--config"]
    if not given or (path := given[-1].value) is None:
        return
    if given[-1].words[0] != "--config" or len(given) > 1:
        message = f"vLLM only loads {path} when it is named once, as --config and then the path"
        drops = [Reword(option.words, ()) for option in given]
        yield change(CODE, message, *drops, SetFlag("--config", path))
    if draft.request.mount:
        yield info("model.not-checked", f"{path} is not here, so its settings are not checked")
        return
    options: list[Option] = []
    for key, value, where in _entries(path):
        flag = draft.args.grammar.flag(f"--{key}")
        if (
            value is None
            and flag
            and flag.name not in ("--max-model-len", "--dtype")
            and not flag.unit
            and flag.arity != 0
        ):
            continue  # it arrives as the text None, which many flags take
        if value is None:
            yield error(
                CODE, f"{where}: {key} has no value, which vLLM rejects", "remove that line"
            )
        elif value is False:
            yield from _turn_off(draft, key, where)
        elif value != []:
            found = list(draft.args.grammar.options(_words(key, value)))
            options.append(replace(found[0], words=(), origin=where))
            if any(option.name == POSITIONAL for option in found) and flag:
                wanted = "true or false, without quotes" if flag.arity == 0 else "one value"
                yield error(CODE, f"{where}: vLLM rejects this value of {key}", f"write {wanted}")
    yield Learned(options=tuple(options))


def _turn_off(draft: VllmDraft, key: str, where: str) -> Iterator[Finding]:
    twin = draft.args.grammar.flag(f"--no-{key}")
    if twin and twin.negated and not draft.args.has(twin.name):
        flag = SetFlag(f"--no-{twin.name[2:]}")
        yield change(CODE, f"{flag}: vLLM ignores the `false` at {where}", flag)


def _words(key: str, value: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"--{key}", json.dumps(value, default=str)]
    return [
        f"--{key}",
        *([] if value is True else map(str, value if isinstance(value, list) else [value])),
    ]


def _entries(path: str) -> list[tuple[str, Any, str]]:
    import yaml

    from entrypoint import documents

    if not path.endswith((".yaml", ".yml")):
        raise Refusal(CODE, f"vLLM rejects the name of {path}", "give it the extension .yaml")
    try:
        # The forgiving reader finds the lines and bounds the cost; then the strict one, as vLLM.
        tables = documents.parse(documents.read_text(path, allow_pipe=False), path)
        with open(path, encoding="utf-8") as file:
            values = yaml.safe_load(file)
    except documents.DocumentError as problem:
        raise Refusal(CODE, str(problem), "correct the file, or its path after --config") from None
    except UnicodeError:
        raise Refusal(
            CODE, f"{path}:1 is not UTF-8, which vLLM needs", "save it as UTF-8"
        ) from None
    except (yaml.YAMLError, ValueError) as problem:
        mark = getattr(problem, "problem_mark", None)
        cause = getattr(problem, "problem", "unreadable text")
        message = f"{path}:{mark.line + 1 if mark else 1}: vLLM rejects this YAML: {cause}"
        raise Refusal(CODE, message, "keep one document, and indent with spaces") from None
    if not isinstance(values, dict) or not isinstance(tables[0], documents.Table):
        raise Refusal(
            CODE, f"{path} holds no `key: value` lines", "add some, or leave out --config"
        )
    return [
        (str(key), value, f"{path}:{tables[0].lines.get(key, 1)}") for key, value in values.items()
    ]
