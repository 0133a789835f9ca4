"""Run the rules of one start on many machines, reading its files once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

from entrypoint.core.finding import Finding
from entrypoint.engines.machine_source import Described, with_device
from entrypoint.engines.recognition import ENGINES
from entrypoint.machine.facts import Machine
from entrypoint.model.facts import Unsized
from entrypoint.planning.draft import Draft, ReadResult
from entrypoint.planning.files import Files
from entrypoint.planning.runner import Step, run_steps
from entrypoint.preflight import name_engine
from entrypoint.request.request import Request


@dataclass(frozen=True)
class Trial:
    draft: Draft[Any]
    findings: Sequence[Finding]


class Trials:
    def __init__(self, request: Request, node: Machine) -> None:
        # With GPUs that cannot be seen, the rules repair the start and read it, and size nothing.
        unseen = replace(with_device(node, "cuda"), gpus=None)
        self._files = Files()
        name, program = name_engine(request, Described(unseen, self._files))
        self.engine = ENGINES[name]
        self.planner, self.fitter = self.engine.planner(), self.engine.fitter()
        self._readers: set[Step] = set()
        self._blanks: dict[str, Draft[Any]] = {}  # by device; each has its engine's grammar
        self._request, self._program, self._node = request, program, node
        draft = self._begun(unseen)
        draft, findings = run_steps(draft, map(self._noting_readers, self.planner.steps(draft)))
        self.read = Trial(draft, [*request.model_file.findings, *findings])

    def _begun(self, machine: Machine) -> Draft[Any]:
        completed, _ = Described(machine).machine({self.engine.name: self._program[0]})
        return replace(
            self.planner.begin(self._request, completed, self._program), files=self._files
        )

    def _noting_readers(self, step: Step) -> Step:
        @wraps(step)
        def noting(draft: Draft[Any]) -> Iterator[Finding | ReadResult[Any]]:
            try:
                for outcome in step(draft):
                    if isinstance(outcome, ReadResult):
                        self._readers.add(step)
                    yield outcome
            except Unsized:  # asking the hub again would cost its deadline each time
                self._readers.add(step)
                raise

        return noting

    def on(self, machine: Machine, device: str) -> Draft[Any]:
        """The repaired start on that machine, before any rule has sized it."""
        if device not in self._blanks:
            self._blanks[device] = self._begun(with_device(self._node, device))
        blank, read = self._blanks[device], self.read.draft
        args = replace(read.args, grammar=blank.args.grammar)
        machine = replace(machine, installs=blank.machine.installs)
        return replace(read, machine=machine, args=args)

    def run(self, draft: Draft[Any]) -> Trial:
        """As if the draft's arguments had been typed."""
        invocation = replace(draft.request.invocation, words=draft.args.words, mended=False)
        draft = replace(draft, request=replace(draft.request, invocation=invocation))
        steps = (step for step in self.planner.steps(draft) if step not in self._readers)
        return Trial(*run_steps(draft, steps))
