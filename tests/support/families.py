"""Write sparse checkpoints of the shapes that vLLM was asked about."""

from dataclasses import replace

from lab import oracle


def write_family(folder, name, extra=(), **changes):
    """Write a case's checkpoint, with the tensors that vLLM built for it.

    `changes` apply to the text model's config, and a value of None removes a key.
    """
    case = oracle.cases()[name]
    text = case.config.get("text_config", case.config) | changes
    text = {key: value for key, value in text.items() if key not in changes or value is not None}
    config = case.config | {"text_config": text} if "text_config" in case.config else text
    tensors = [*oracle.recorded()[name].tensors(), *extra]
    return replace(case, config=config).write(folder / name, tensors)


def vllms(name, flags=""):
    return oracle.recorded()[name].starts[flags]


def tensor(name, gib):
    return name, "BF16", 1024, int(gib * 2**19)
