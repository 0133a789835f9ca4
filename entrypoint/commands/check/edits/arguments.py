"""Edit an engine's arguments where they are written: as items of a list, or inside a string."""

from collections.abc import Sequence
from functools import reduce

from entrypoint.commands.check.edits import patch
from entrypoint.commands.check.edits.patch import Edit, NotEditable
from entrypoint.commands.check.edits.script import CommandText
from entrypoint.commands.check.manifests.node import Node
from entrypoint.commands.check.start import Start
from entrypoint.core.edits import Change
from entrypoint.request.arguments import POSITIONAL, Arguments, Option

Words = tuple[str, ...]


def differences(args: Arguments, changes: Sequence[Change]) -> list[tuple[Words, Words]]:
    """Return a pair of old and new arguments for each option that the changes remove or replace.

    The options that are only added come last, in one pair that has no old arguments.
    """
    added = list(reduce(Arguments.changed, changes, args).typed)
    removed: list[Option] = []
    for option in reversed(args.typed):
        # The model stays where it is, whether it is positional or follows --model.
        same = (new for new in added if new.words == option.words or _same_model(option, new))
        if kept := next(same, None):
            added.remove(kept)
        else:
            removed.insert(0, option)
    pairs = []
    for option in removed:
        alike = [new for new in added if new.name == option.name]
        taken = alike or [new for new in added if all(new.name != old.name for old in removed)]
        added = [new for new in added if new not in taken]
        pairs.append((option.words, _words(taken)))
    if any(option.name == POSITIONAL for option in added):
        raise NotEditable
    return [*pairs, ((), _words(added))] if added else pairs


def _same_model(old: Option, new: Option) -> bool:
    return old.name == "--model" and new.name == POSITIONAL and old.value == new.value


def _words(options: Sequence[Option]) -> Words:
    return tuple(word for option in options for word in option.words)


class ArgumentEditor:
    """This finds and edits the engine's arguments in one container."""

    def __init__(self, start: Start, args: Arguments) -> None:
        container = start.container
        self._start, self._args = start, args
        self._is_compose = container.platform == "compose"
        keys = ("entrypoint", "command") if self._is_compose else ("command", "args")
        self._holders = [container.node[key] for key in keys]
        self._items: list[tuple[str, Node]] = []
        for holder, words in zip(self._holders, (container.command, container.args), strict=True):
            if holder.is_list and holder:
                self._items += zip(words, holder.items(), strict=True)
        texts = [holder for holder in self._holders if holder.text]
        if start.in_script:
            texts += [item for word, item in self._items if len(word.split()) > 1]
        self._texts = [CommandText(node, start) for node in texts]

    @property
    def holder(self) -> Node:
        """Return the field that holds the container's last arguments, or that would hold them."""
        command, args = self._holders
        return command if command and not args else args

    def find(self, flag: str) -> Node | None:
        """Return the place where a flag is written, or None if it cannot be found."""
        for option in reversed(self._args.typed):
            if flag in (option.name, option.words[0].partition("=")[0]):
                run = self._items_matching(option.words)
                places = (text.place_of(option.words) for text in self._texts)
                return (
                    run[0] if run else next((place for place in places if place is not None), None)
                )
        return None

    def edits(self, changes: Sequence[Change]) -> list[Edit]:
        """Return the edits that make these changes, or raise `NotEditable`."""
        edits = []
        # Additions come first, because they are placed after arguments that may then be removed.
        for old, new in sorted(differences(self._args, changes), key=lambda pair: bool(pair[0])):
            if run := self._items_matching(old):
                self._items = [pair for pair in self._items if pair[1] not in run]
                edits.append(self._replace(run, old, new))
            elif not old:
                edits += self._add(new)
            elif not any(text.replace(old, new) for text in self._texts):
                raise NotEditable
        # The edits go from the last item to the first, so that no patch shifts a later patch's
        # indices.
        edits.sort(key=lambda edit: -(edit.node.index or 0))
        return [*(edit for text in self._texts for edit in text.edits), *edits]

    def prefix(self, program: Words, launcher: str) -> list[Edit]:
        """Return the edits that put the launcher before the program, or raise `NotEditable`."""
        if run := self._items_matching(program):
            action = f"in {run[0].key}, replace it with"
            yaml = f"- {launcher}\n- {patch.scalar(run[0].as_written)}"
            return [Edit(run[0], action, yaml, patch.insert(run[0], [launcher]))]
        if not any(text.prefix(launcher) for text in self._texts):
            raise NotEditable
        return [edit for text in self._texts for edit in text.edits]

    def _items_matching(self, words: Words) -> list[Node]:
        """Return the last consecutive list items that equal `words`.

        The result is empty if there are none, or if they are not all written in the same list.
        """
        for at in reversed(range(len(self._items) if words else 0)):
            run = self._items[at : at + len(words)]
            if tuple(word for word, _ in run) == words:
                items = [item for _, item in run]
                return items if len({(item.source, item.path[:-1]) for item in items}) == 1 else []
        return []

    def _escaped(self, word: str) -> str:
        """Return the argument with each `$` doubled for Compose, which would interpolate it."""
        return word.replace("$", "$$") if self._is_compose else word

    def _replace(self, run: Sequence[Node], old: Words, new: Words) -> Edit:
        if names := patch.renamed(old, new):
            return self._rename(run[0], *names)
        as_written = {word: str(item.as_written or "") for word, item in zip(old, run, strict=True)}
        values = [as_written.get(word, self._escaped(word)) for word in new]
        operations = [*map(patch.remove, reversed(run)), *patch.insert(run[0], values)]
        if not new:
            return Edit(run[0], f"remove {patch.name_of(old)}", None, operations)
        return Edit(run[0], f"in {run[0].key}, replace it with", _as_items(values), operations)

    def _rename(self, item: Node, old: str, new: str) -> Edit:
        """Rename a flag without showing or changing its value, which may be a key or a variable."""
        written = str(item.as_written)
        if not written.startswith(old):
            raise NotEditable  # The flag comes from a variable.
        operations = [patch.put(item, new + written.removeprefix(old))]
        if written == old:
            return Edit(item, f"in {item.key}, replace it with", _as_items([new]), operations)
        return Edit(item, f"in {item.key}, replace {old} with", new, operations)

    def _add(self, words: Words) -> list[Edit]:
        """Add arguments at the end. Only edits to a list are returned; a string keeps its own."""
        holder, typed = self.holder, self._args.typed
        ends_in_list = bool(typed) and bool(self._items_matching(typed[-1].words))
        if holder.text is None and (ends_in_list or not self._start.in_script):
            values = list(map(self._escaped, words))
            operations = patch.append(holder, values)
            return [Edit(holder, f"in {holder.key}, add", _as_items(values), operations)]
        anchors = [option.words for option in reversed(typed)] or [()]
        if not any(text.add(anchor, words) for anchor in anchors for text in self._texts):
            raise NotEditable
        return []


def _as_items(words: Sequence[str]) -> str:
    return "\n".join(f"- {patch.scalar(word)}" for word in words)
