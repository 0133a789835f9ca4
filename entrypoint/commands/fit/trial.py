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
    """This is a draft after the rules have run on it, with their findings."""

    draft: Draft[Any]
    findings: Sequence[Finding]


class Trials:
    """This plans one start on many machines. `read` is the first trial, which read the files."""

    def __init__(self, request: Request, node: Machine) -> None:
        # When the GPUs are unknown, the rules repair the start and read its files, but size
        # nothing.
        unknown_gpus = replace(with_device(node, "cuda"), gpus=None)
        self._files = Files()
        name, program = name_engine(request, Described(unknown_gpus, self._files))
        self.engine = ENGINES[name]
        self.planner, self.fitter = self.engine.planner(), self.engine.fitter()
        self._reading_steps: set[Step] = set()
        # Each kind of device has a draft here, which holds the grammar of the engine's build for
        # it.
        self._blank_drafts: dict[str, Draft[Any]] = {}
        self._request, self._program, self._node = request, program, node
        draft = self._new_draft(unknown_gpus)
        draft, findings = run_steps(draft, map(self._recording_reads, self.planner.steps(draft)))
        self.read = Trial(draft, [*request.model_file.findings, *findings])

    def _new_draft(self, machine: Machine) -> Draft[Any]:
        completed, _ = Described(machine).machine({self.engine.name: self._program[0]})
        return replace(
            self.planner.begin(self._request, completed, self._program), files=self._files
        )

    def _recording_reads(self, step: Step) -> Step:
        """Wrap a step so that it is remembered if it reads files. Later trials skip such steps."""

        @wraps(step)
        def recording(draft: Draft[Any]) -> Iterator[Finding | ReadResult[Any]]:
            try:
                for outcome in step(draft):
                    if isinstance(outcome, ReadResult):
                        self._reading_steps.add(step)
                    yield outcome
            except Unsized:  # Asking the hub again would use up its deadline in every trial.
                self._reading_steps.add(step)
                raise

        return recording

    def on(self, machine: Machine, device: str) -> Draft[Any]:
        """Return the repaired start on this machine, before any rule has sized it."""
        if device not in self._blank_drafts:
            self._blank_drafts[device] = self._new_draft(with_device(self._node, device))
        blank, read = self._blank_drafts[device], self.read.draft
        args = replace(read.args, grammar=blank.args.grammar)
        machine = replace(machine, installs=blank.machine.installs)
        return replace(read, machine=machine, args=args)

    def run(self, draft: Draft[Any]) -> Trial:
        """Run the rules that read no files, as if the user had typed the draft's arguments."""
        invocation = replace(draft.request.invocation, words=draft.args.words, mended=False)
        draft = replace(draft, request=replace(draft.request, invocation=invocation))
        steps = (step for step in self.planner.steps(draft) if step not in self._reading_steps)
        return Trial(*run_steps(draft, steps))
