"""The start as it stands, which each rule sees as the earlier ones left it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, Generic, TypeVar, cast

from entrypoint.core.edits import Change, LaunchTask, MakeFolder, SetEnv, UnsetEnv
from entrypoint.machine.facts import Machine
from entrypoint.model.facts import Model
from entrypoint.planning.files import Files
from entrypoint.request.arguments import Arguments, Option
from entrypoint.request.request import Request

M = TypeVar("M", bound=Model, covariant=True)
F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class ReadResult(Generic[M]):
    """What a reader found in files."""

    model: M | None = None
    routed: tuple[M, ...] = ()  # the models that a router may load
    options: tuple[Option, ...] = ()  # from the engine's own config file


@dataclass(frozen=True)
class Draft(Generic[M]):
    request: Request
    machine: Machine
    program: tuple[str, ...]
    args: Arguments
    env: Mapping[str, str]
    model: M | None = None
    routed: tuple[M, ...] = ()
    folders: tuple[str, ...] = ()
    tasks: tuple[LaunchTask, ...] = ()
    files: Files = field(default_factory=Files, compare=False)

    def changed(self, *changes: Change) -> "Draft[M]":
        args, env, folders, tasks = self.args, dict(self.env), self.folders, self.tasks
        for change in changes:
            args = args.changed(change)
            match change:
                case SetEnv(name, value):
                    env[name] = value
                case UnsetEnv(name):
                    env.pop(name, None)
                case MakeFolder(path):
                    folders += (path,)
                case LaunchTask():
                    tasks += (change,)
        return replace(self, args=args, env=env, folders=folders, tasks=tasks)

    @property
    def env_set(self) -> dict[str, str]:
        """What the rules added or changed."""
        given = self.request.env
        return {name: value for name, value in self.env.items() if given.get(name) != value}

    @cached_property
    def derived(self) -> dict[object, Any]:
        """What `once` has worked out from this draft."""
        return {}

    def knowing(self, learned: ReadResult[M]) -> "Draft[M]":
        args = replace(self.args, background=self.args.background + learned.options)
        model, routed = learned.model or self.model, learned.routed or self.routed
        return replace(self, args=args, model=model, routed=routed)


AnyDraft = Draft[Model]


def once(derive: F) -> F:
    """For a pure function of a draft, its model and numbers, which searches ask again and again."""

    @wraps(derive)
    def remembering(draft: Draft[Any], *args: Any) -> Any:
        if any(isinstance(arg, Model) and arg is not draft.model for arg in args):
            return derive(draft, *args)
        key = (derive, *(arg for arg in args if arg is not draft.model))
        if key not in draft.derived:
            draft.derived[key] = derive(draft, *args)
        return draft.derived[key]

    return cast(F, remembering)
