"""Find the files that a kustomization patches, which differ from what would be deployed."""

import contextlib
import os
from collections.abc import Iterable, Iterator

from entrypoint.commands.check.manifests.node import Node, SourceFile
from entrypoint.util import documents

NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
# A kustomization with one of these keys changes its resources.
CHANGING = (
    "patches",
    "patchesStrategicMerge",
    "patchesJson6902",
    "components",
    "replacements",
    "transformers",
    "images",
)


def is_kustomization(document: Node) -> bool:
    has_name = os.path.basename(document.file) in NAMES
    is_flux = "fluxcd" in (document["apiVersion"].text or "")
    return has_name or (document["kind"].text in ("Kustomization", "Component") and not is_flux)


class Patches:
    """This knows which kustomization, if any, changes each file."""

    def __init__(self, kustomizations: Iterable[str], manifests: Iterable[str]) -> None:
        """Read the kustomizations that are in the input, and those beside one of its manifests."""
        self._patched: dict[str, str] = {}
        folders = {os.path.dirname(path) for path in (*kustomizations, *manifests) if path != "-"}
        for document in (found for folder in sorted(folders) for found in _in_folder(folder)):
            if any(document[key] for key in CHANGING):
                self._follow(document, document.file)

    def over(self, path: str) -> str | None:
        """Return the kustomization that changes this file, or None if none does."""
        return self._patched.get(os.path.realpath(path)) if self._patched else None

    def _follow(self, document: Node, kustomization: str) -> None:
        """Record each file that the document refers to, directly or through its bases."""
        for key in ("resources", "bases", *CHANGING):
            for item in document[key].parts():
                name = (item["path"] or item).text or "\n"
                path = os.path.realpath(os.path.join(document.source.folder, name))
                if "\n" not in name and path not in self._patched:
                    self._patched[path] = kustomization
                    for base in _in_folder(path):
                        self._follow(base, kustomization)


def _in_folder(folder: str) -> Iterator[Node]:
    for path in filter(os.path.isfile, (os.path.join(folder, name) for name in NAMES)):
        # A broken kustomization is reported if it is itself in the input.
        with contextlib.suppress(documents.DocumentError):
            for value in documents.parse(documents.read_text(path), path):
                yield Node(value, SourceFile(path, folder=folder))
