"""Plan one container, by the rules of a real start."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from entrypoint.commands.check import manifest_findings, memory_limits, unknown_flags, unknowns
from entrypoint.commands.check.container_machine import SIZED_DEVICES, Hardware, Undated, machine_of
from entrypoint.commands.check.images import is_pinned
from entrypoint.commands.check.manifests.container import HIDDEN, Container
from entrypoint.commands.check.stand_ins import StandIns
from entrypoint.commands.check.start import Start
from entrypoint.core import codes
from entrypoint.core.code_traits import Code, Role
from entrypoint.core.finding import Finding, info
from entrypoint.core.plan import Forecast, MemoryUse, Plan
from entrypoint.engines.engine import Reservation
from entrypoint.engines.machine_source import Described
from entrypoint.engines.recognition import ENGINES
from entrypoint.machine.facts import Machine
from entrypoint.planning.draft import AnyDraft
from entrypoint.planning.files import Answers, ManifestFiles
from entrypoint.planning.weighing import Doubt, doubted, weigh
from entrypoint.preflight import make_plan
from entrypoint.request.request import Invocation, Request
from entrypoint.request.settings import read_settings
from entrypoint.util.masking import Secrets, find_secrets
from entrypoint.util.units import GIB

AMPLE_MEMORY = 4096 * GIB  # to learn what a container with no limit would take


@dataclass(frozen=True)
class Context:
    """What the containers of one run share."""

    hardware: Hardware = field(default_factory=Hardware)
    stand_ins: StandIns = field(default_factory=lambda: StandIns((), uses_hub=False))
    skip: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)  # `check`'s own
    kept: str | None = None  # a folder for the hub's answers
    answers: Answers = field(default_factory=Answers)

    def files(self, stand_in: str | None) -> ManifestFiles:
        return ManifestFiles(stand_in, self.env, self.kept, self.answers)

    @cached_property
    def secrets(self) -> frozenset[str]:
        """Compose can interpolate them into any word."""
        return find_secrets((), self.env)


@dataclass(frozen=True)
class Checked:
    start: Start
    plan: Plan
    draft: AnyDraft | None = None  # as the manifest asks; None where no start was read
    claim: Reservation | None = None
    doubts: Sequence[Doubt] = ()
    is_sized: bool = False

    @property
    def container(self) -> Container:
        return self.start.container

    @property
    def is_warned(self) -> bool:
        return any(finding.level == "warning" for finding in self.plan.findings)

    @property
    def is_unchecked(self) -> bool:
        skips_all = self.draft is not None and self.draft.request.settings.skips_all
        return skips_all or any(Role.NOT_CHECKED in each.code.role for each in self.plan.findings)

    def with_findings(self, more: Iterable[Finding]) -> "Checked":
        assert self.draft is not None
        weighed = filter(None, (weigh(finding, self.draft) for finding in more))
        kept = [each for each in weighed if not self.draft.request.settings.skips(each.code)]
        every = tuple(
            memory_limits.in_own_terms(doubted(finding, self.doubts, self.draft), self.container)
            for finding in (*self.plan.findings, *kept)
        )
        is_observed = self.draft.request.settings.mode == "observe"
        refused = any(finding.level == "error" for finding in every) and not is_observed
        return replace(self, plan=replace(self.plan, findings=every, refused=refused))


def plan_container(start: Start, context: Context, is_alone: bool) -> Checked:
    if start.invocation is None:
        return _unplanned(start, context)
    machine, doubts = machine_of(start, context.hardware)
    draft, hidden = _draft(start, start.invocation, machine, context)
    unsized = unknowns.bearing_on_size(start, hidden)
    claim = None if unsized else _claim(start, draft)
    if claim and machine.gpus and len(machine.gpus) < claim.gpus:
        machine, doubts = machine_of(start, context.hardware, claim.gpus)
        draft = replace(draft, machine=machine)
    doubts += unknowns.doubts_of(start, hidden, draft.args)
    model = context.stand_ins.model_for(start, draft, is_alone)
    request, files = draft.request, context.files(None if unsized else model)
    plan, budget = _plan(request, machine, files)
    doubts += _doubts_of_plan(plan, request, machine, files)
    is_assumed = plan.as_asked.outcome == "fails" and not plan.refused and not _is_dated(machine)
    needless = {codes.SKIPPED} if context.skip else set()
    if unsized and model:
        needless.add(codes.MODEL_NOT_CHECKED)  # manifest.not-checked names what is missing
    has_port = not {"--port", unknowns.ANY_ARGUMENT} & set(hidden) or draft.args.has("--port")
    plan = replace(
        plan,
        findings=_worth_saying(plan, start, hidden, machine, needless),
        secrets=plan.secrets | secrets_of(start, context),
        port=plan.port if has_port else None,
        as_asked=Forecast() if doubts or unsized or is_assumed else plan.as_asked,
        engine_version=plan.engine_version if _is_dated(machine) else None,
    )
    if not request.settings.skips(codes.ARGS_UNKNOWN):
        plan = unknown_flags.with_unknown_flags(start, draft.args, plan)
    result = Checked(start, plan, draft, claim, doubts, is_sized=budget is not None)
    return result.with_findings(_own_findings(result, draft, hidden, budget))


def _unplanned(start: Start, context: Context) -> Checked:
    notes = tuple(
        each for each in manifest_findings.of_command(start) if each.code not in context.skip
    )
    argv = tuple(word.replace(HIDDEN, unknowns.UNKNOWN_MODEL) for word in start.container.words)
    refused = any(note.level == "error" for note in notes)
    plan = Plan(start.engine, argv, notes, refused=refused, secrets=secrets_of(start, context))
    return Checked(start, plan)


def secrets_of(start: Start, context: Context) -> Secrets:
    container = start.container
    named = find_secrets(container.words, {**container.env, **start.env}) - {HIDDEN}
    secrets = container.private | named
    return secrets | context.secrets if container.platform == "compose" else secrets


def _worth_saying(
    plan: Plan, start: Start, hidden: Sequence[str], machine: Machine, needless: set[Code]
) -> tuple[Finding, ...]:
    judged = (
        manifest_findings.of_default_host(start, hidden, each)
        if each.code == codes.LISTEN_HOST
        else each
        for each in plan.findings
    )
    kept = (each for each in judged if each and each.code not in needless)
    if _is_dated(machine) or not is_pinned(start.container):
        return tuple(kept)
    return tuple(map(unknowns.of_unnamed_release, kept))


def _draft(
    start: Start, invocation: Invocation, machine: Machine, context: Context
) -> tuple[AnyDraft, list[str]]:
    """With the flags whose values are unknown, which it leaves out."""
    engine, settings = ENGINES[start.engine], read_settings(start.env)
    settings = replace(settings, skip=(*settings.skip, *context.skip))
    request = Request(invocation, start.env, settings, start.model_file)
    draft = engine.planner().begin(request, machine, invocation.program or engine.usual_command)
    words, hidden = unknowns.seen_words(draft.args)
    request = replace(request, invocation=replace(invocation, words=words))
    args = replace(draft.args, words=words)
    return replace(draft, request=request, args=args, files=context.files(None)), hidden


def _claim(start: Start, draft: AnyDraft) -> Reservation | None:
    claim_of = ENGINES[start.engine].planner().claim
    return claim_of(draft) if claim_of else None


def _plan(
    request: Request, machine: Machine, files: ManifestFiles
) -> tuple[Plan, MemoryUse | None]:
    """With what it would take, where there is no limit to size it by."""
    plan = make_plan(request, Described(machine, files))
    if plan.memory or machine.memory.limit or files.stand_in is None:
        return plan, plan.memory
    ample = replace(machine, memory=replace(machine.memory, limit=AMPLE_MEMORY))
    return plan, make_plan(request, Described(ample, files)).memory


def _is_dated(machine: Machine) -> bool:
    return all(install.version for install in machine.installs.values())


def _doubts_of_plan(
    plan: Plan, request: Request, machine: Machine, files: ManifestFiles
) -> Iterator[Doubt]:
    """An image with no version is planned as the newest release, which grounds no refusal."""
    if any(each.code == codes.ARGS_VARIABLE and each.level == "warning" for each in plan.findings):
        yield Doubt("a later step may fill in a variable")
    if not _is_dated(machine) and any(each.level == "error" for each in plan.findings):
        undated = make_plan(request, Undated(machine, files)).findings
        sure = frozenset(each.code for each in undated if each.level == "error")
        yield Doubt("the tag shows no version that is surely the engine's", spares=sure)


def _own_findings(
    result: Checked, draft: AnyDraft, hidden: Sequence[str], budget: MemoryUse | None
) -> Iterator[Finding]:
    start, container, plan, machine = result.start, result.container, result.plan, draft.machine
    yield from manifest_findings.of_command(start, hidden)
    yield from manifest_findings.of_probes(start, plan, machine)
    yield from manifest_findings.of_ports(container, plan)
    yield from memory_limits.of_pod_limit(container)
    if budget:
        yield from memory_limits.of_limit(container, machine, plan, budget.host or budget.total)
        yield from memory_limits.of_request(container, budget)
    elif result.claim and (container.platform != "kserve" or container.devices.count):
        # A runtime's limit is only a default, which the service with the GPUs replaces.
        yield from memory_limits.of_limit(container, machine, plan, result.claim.host)
    is_waived = draft.request.settings.skips(codes.MODEL_NOT_CHECKED)
    if budget is None and not (result.is_unchecked or plan.refused or is_waived):
        yield _not_sized(machine)


def _not_sized(machine: Machine) -> Finding:
    message = "the memory that it needs is not sized"
    if any(gpu.total for gpu in machine.gpus or ()):
        return info(codes.MANIFEST_NOT_CHECKED, message)
    if any(install.device not in SIZED_DEVICES for install in machine.installs.values()):
        return info(codes.MANIFEST_NOT_CHECKED, f"{message}: we know only NVIDIA's and AMD's cards")
    fix = "name the card with a node selector, or pass --gpu NAME"
    return info(codes.MANIFEST_NOT_CHECKED, message, fix)
