"""List the ways in which editors may save the same text."""

SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "ansi": lambda text: f"# caf\xe9\n{text}".encode("cp1252"),
    "fenced": lambda text: f"```yaml\n{text}\n```\n".encode(),
    "markers": lambda text: f"---\n{text}\n---\n".encode(),
}
