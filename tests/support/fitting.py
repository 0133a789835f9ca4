"""Name the hardware of `fit`'s options as --gpu spells it."""


def hardware(options):
    return [f"{option['gpu']}:{option['count']}" for option in options]
