"""Find manifests in files and folders, and parse each document on its own."""

import os
import re
import sys
from collections.abc import Iterator, Sequence

from entrypoint.commands.check.manifests.container import Unread
from entrypoint.commands.check.manifests.known_engines import IMAGES, any_of
from entrypoint.commands.check.manifests.node import Node, SourceFile
from entrypoint.util import documents
from entrypoint.util.documents import DocumentError

STANDARD_INPUT = "<stdin>"
SUFFIXES = (".yaml", ".yml", ".json")
NOT_SEARCHED = (".git", ".hg", ".svn", ".cache", ".mypy_cache", ".terraform", "node_modules")
ENGINE_SIGN = any_of(
    "llm-entrypoint|LLMInference", *(images.name_pattern for images in IMAGES.values()), flags=re.I
)

_DOCUMENT_START = re.compile(r"(?m)^(?=---(?:\s|$))")
_HELM_SOURCE = re.compile(r"(?:---\n)?# Source: (\S+)\n")
# KServe's own {{.Name}} and chat templates have double braces too, so look for Helm's objects.
_HELM = re.compile(r'\{\{[^{}]*?(\.(Values|Release|Chart)\b|(include|template) ")')
_ANY_TEMPLATE = re.compile(r"\{\{|\{%")
_CONTENT = re.compile(r"(?m)^(?!%|---\s*$) *[^\s#]")
_LINE = re.compile(r":(\d+): ")


def manifest_files(paths: Sequence[str]) -> list[str]:
    """Return each file at or below these paths once. A file that is named may have any suffix."""
    found: dict[str, str] = {}
    for path in paths:
        if path != "-" and not os.path.exists(path):
            raise DocumentError(f"{path} does not exist")
        for file in _files_below(path) if os.path.isdir(path) else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def _files_below(top: str) -> Iterator[str]:
    def unreadable(failure: OSError) -> None:
        raise DocumentError(f"{failure.filename} cannot be read: {failure.strerror}")

    for folder, folders, names in os.walk(top, onerror=unreadable):
        is_virtual_env = "pyvenv.cfg" in names
        folders[:] = [] if is_virtual_env else sorted(set(folders) - set(NOT_SEARCHED))
        for name in sorted(names):
            path = os.path.normpath(os.path.join(folder, name))
            if name.lower().endswith(SUFFIXES) and os.path.isfile(path):
                yield path


def name_of(path: str) -> str:
    return STANDARD_INPUT if path == "-" else path


def read_text(path: str) -> str:
    if path != "-":
        return documents.read_text(path)
    if sys.stdin is None:
        raise DocumentError("standard input is closed")
    return documents.decode(sys.stdin.buffer.read(documents.MAX_BYTES + 1), STANDARD_INPUT)


def documents_in(text: str, name: str, names_engine: bool) -> Iterator[Node | Unread]:
    """Yield each document of a file, or the reason why that document cannot be read."""
    builder, line, count = documents.Builder(name), 1, 0
    for part in _DOCUMENT_START.split(text):
        first_line, line = line, line + part.count("\n")
        if not part.startswith("---") and not _CONTENT.search(part):
            continue
        rendered = _HELM_SOURCE.match(part)
        source = SourceFile(name, count, os.path.dirname(name), rendered[1] if rendered else None)
        # Lines count from the start of the template's output.
        if rendered and name == STANDARD_INPUT:
            source = SourceFile(rendered[1], count, template=rendered[1])
            first_line = 1 - rendered[0].count("\n")
        builder.name, count = source.file, count + 1
        if not rendered and _is_helm(part):
            yield unrendered(name, first_line, names_engine)
            continue
        try:
            for value in documents.parse_part(part, builder, first_line):
                yield Node(value, source, getattr(value, "line", max(1, first_line)))
        except documents.TooManyValues as problem:
            yield broken(problem, source.file, names_engine)
            return
        except DocumentError as problem:
            if _ANY_TEMPLATE.search(part) and not rendered:
                yield unrendered(name, first_line, names_engine)
            else:
                yield broken(problem, source.file, names_engine)


def _is_helm(text: str) -> bool:
    lines = text.splitlines() if "{{" in text else ()
    return any(_HELM.search(line.partition("#")[0]) for line in lines)


def unrendered(file: str, line: int, names_engine: bool = True) -> Unread:
    """Return the note for a template that must be rendered before it can be checked."""
    reason = f"{file} is an unrendered template; pipe `helm template` into `check -`"
    return Unread(file, line, reason, names_engine=names_engine)


def broken(problem: DocumentError, file: str, names_engine: bool = True) -> Unread:
    """Return the note for an invalid document, at the line that the error names."""
    line = _LINE.match(str(problem), len(file)) if str(problem).startswith(file) else None
    return Unread(file, max(1, int(line[1])) if line else 1, str(problem), True, names_engine)
