"""Make the tokenizer, the chat template and the processor's settings of a family of models."""

import functools
import json
from pathlib import Path
from typing import Any, NamedTuple

from lab.models import CHAT, checkpoint
from lab.rehearsals.models.families import BORROWED, TEXT_FAMILIES, Family
from lab.rehearsals.models.media_families import MEDIA_FAMILIES

WORDS = 30000  # The special tokens must fit after these in the smallest vocabulary, Mistral's.
BORROWED_FILES = ("*token*", "vocab*", "merges*", "normalizer*", "preprocessor*", "generation*")
ROLES_IN_CONFIG = ("bos_token", "eos_token", "pad_token")

CHAT_TEMPLATE = """\
{{- bos_token or '' }}
{%- if tools %}{{ OPEN.replace('ROLE', 'system') + tools | tojson + CLOSE }}{% endif %}
{%- for message in messages %}
    {{- OPEN.replace('ROLE', message.role) }}
    {%- if message.content is string %}
        {{- message.content }}
    {%- elif message.content %}
        {%- for part in message.content %}
            {{- part.text if part.type == 'text' else PLACEHOLDERS[part.type] }}
        {%- endfor %}
    {%- endif %}
    {%- for call in message.tool_calls or [] %}{{ call.function | tojson }}{% endfor %}
    {{- CLOSE }}
{%- endfor %}
{%- if add_generation_prompt %}{{ OPEN.replace('ROLE', 'assistant') }}{% endif %}
"""


class Vocabulary(NamedTuple):
    files: dict[str, Any]
    ids: dict[str, int | None]  # config.json must hold these token ids.


@functools.cache
def _plain_tokenizer() -> dict[str, Any]:
    """Return SmolLM2's tokenizer, cut to its commonest words and without special tokens."""
    real = json.loads((checkpoint(CHAT) / "tokenizer.json").read_text())
    special = {token["content"] for token in real["added_tokens"]}
    ids = real["model"]["vocab"]
    words = [word for word in sorted(ids, key=ids.get) if word not in special][:WORDS]
    vocab = {word: index for index, word in enumerate(words)}
    merges = [
        merge
        for merge in real["model"]["merges"]
        if all(word in vocab for word in (*merge.split(" "), merge.replace(" ", "")))
    ]
    return real | {"model": real["model"] | {"vocab": vocab, "merges": merges}}


def _chat_template(family: Family, opening: str, closing: str) -> str:
    return (
        CHAT_TEMPLATE.replace("OPEN", repr(opening))
        .replace("CLOSE", repr(closing))
        .replace("PLACEHOLDERS", repr(family.placeholders))
    )


def _added_token(token: str, token_id: int) -> dict[str, Any]:
    matching = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    # Parsers look for these marks in decoded text, from which special tokens are left out.
    is_text = token.isspace() or "think" in token or "tool" in token
    return {"id": token_id, "content": token, "special": not is_text, **matching}


def _stand_in(family: Family) -> Vocabulary:
    tokens = dict.fromkeys([*family.roles.values(), *family.id_keys.values(), *family.tokens])
    ids = {token: WORDS + index for index, token in enumerate(tokens)}
    added = [_added_token(token, token_id) for token, token_id in ids.items()]
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", **family.roles}
    files = family.files | {
        "tokenizer.json": _plain_tokenizer() | {"added_tokens": added},
        "tokenizer_config.json": settings,
    }
    if not family.turn:
        return Vocabulary(files, {})

    settings["chat_template"] = _chat_template(family, *family.turn)
    if family.placeholders:  # A processor reads the template from a file of its own.
        files["chat_template.jinja"] = settings["chat_template"]
    roles = {f"{role}_id": ids.get(family.roles.get(role)) for role in ROLES_IN_CONFIG}
    marks = {key: ids[token] for key, token in family.id_keys.items()}
    return Vocabulary(files | {"generation_config.json": roles}, roles | marks)


def _borrowed(real: Path) -> Vocabulary:
    paths = [path for pattern in BORROWED_FILES for path in real.glob(pattern)]
    config = json.loads((real / "config.json").read_text())
    ids = {key: value for key, value in config.items() if key.endswith("_token_id")}
    return Vocabulary({path.name: path for path in paths}, ids)


def vocabulary(family: str) -> Vocabulary:
    if family in BORROWED:
        return _borrowed(checkpoint(BORROWED[family]))
    return _stand_in((TEXT_FAMILIES | MEDIA_FAMILIES)[family])
