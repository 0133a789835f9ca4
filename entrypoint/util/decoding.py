"""Name the encoding of a file that a person saved: a model file, a manifest or a log."""

# Windows editors call cp1252 "ANSI". It leaves five bytes undefined, while cp437 has a character
# for every byte, so a file with comments in some other code page still opens.
ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp437"]
BYTE_ORDER_MARK = "\ufeff"


def encoding_of(raw: bytes) -> str:
    """Return the encoding that a byte order mark names, or else the first that reads every byte.

    With `chunk_size=0`, the library takes no samples to score. Its scores would sometimes rank
    cp1252 above valid UTF-8, as they do for a short file that ends in `€5`.
    """
    from charset_normalizer import from_bytes  # A start that reads no such file does without it.

    matches = from_bytes(
        raw, cp_isolation=ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False
    )
    return matches[0].encoding
