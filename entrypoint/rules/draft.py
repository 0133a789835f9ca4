"""The start as it stands, which each rule sees as the earlier ones left it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from entrypoint.changes import Change, Chore, MakeFolder, SetEnv, UnsetEnv
from entrypoint.machine.facts import Machine
from entrypoint.model.facts import Model
from entrypoint.request.arguments import Arguments, Option
from entrypoint.request.request import Request

M = TypeVar("M", bound=Model, covariant=True)


@dataclass(frozen=True)
class Learned(Generic[M]):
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
    chores: tuple[Chore, ...] = ()

    def changed(self, *changes: Change) -> "Draft[M]":
        args, env, folders, chores = self.args, dict(self.env), self.folders, self.chores
        for change in changes:
            args = args.changed(change)
            match change:
                case SetEnv(name, value):
                    env[name] = value
                case UnsetEnv(name):
                    env.pop(name, None)
                case MakeFolder(path):
                    folders += (path,)
                case Chore():
                    chores += (change,)
        return replace(self, args=args, env=env, folders=folders, chores=chores)

    def knowing(self, learned: Learned[M]) -> "Draft[M]":
        args = replace(self.args, background=self.args.background + learned.options)
        model, routed = learned.model or self.model, learned.routed or self.routed
        return replace(self, args=args, model=model, routed=routed)


AnyDraft = Draft[Model]
