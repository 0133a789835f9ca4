"""Run `fit`: read its options, search the catalogue of GPUs, and print the answer."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from entrypoint.commands.fit import output
from entrypoint.commands.fit.search import Candidate, CardSearch
from entrypoint.commands.fit.trial import Trials
from entrypoint.commands.options import parse_options, wrong_call
from entrypoint.core import codes, report
from entrypoint.core.code_traits import Role
from entrypoint.core.edits import SetFlag
from entrypoint.core.errors import REFUSED, UsageError
from entrypoint.core.finding import Finding, warning
from entrypoint.core.report import show
from entrypoint.engines.fit_types import Demand, Given
from entrypoint.engines.machine_source import machine_named
from entrypoint.engines.recognition import ENGINES, read_invocation
from entrypoint.machine.facts import Machine
from entrypoint.machine.gpu.catalogue import MOST_CARDS, Card, catalogue, parse_cards
from entrypoint.machine.gpu.visibility import CHOOSE_GPUS
from entrypoint.model.hub import is_offline
from entrypoint.preflight import read_request
from entrypoint.request.request import Invocation
from entrypoint.rules.context import USEFUL_CONTEXT
from entrypoint.util.masking import find_secrets
from entrypoint.util.units import counted


@dataclass(frozen=True)
class FitOptions:
    """This holds what the command line asks for."""

    model: str
    engine_args: Sequence[str]
    context: int | None
    concurrency: int
    cards: Sequence[tuple[Card, int | None]]
    node: Machine  # Every row of the answer uses this machine, with other GPUs.
    json: bool
    list_catalogue: bool


def run(args: Sequence[str], env: Mapping[str, str]) -> int:
    asked = _read_options(args)
    if asked.list_catalogue:
        show(json.dumps(output.catalogue_as_json()) if asked.json else output.catalogue_as_text())
        return 0
    # These variables select among this machine's GPUs, and `fit` tries the catalogue's.
    env = {name: value for name, value in env.items() if name not in CHOOSE_GPUS}
    # `fit` starts no engine, so it obeys the Hugging Face library's offline variables for all.
    if is_offline(env):
        env |= {name: "1" for engine in ENGINES.values() for name in engine.offline_variables}
    request = read_request(_invocation(asked), env)
    trials = Trials(request, asked.node)
    answer, findings = _answer(trials, asked)
    secrets = find_secrets([*args, "--", *trials.read.draft.args.words], env)
    report.log(findings, request.settings.log_format, secrets)
    if asked.json:
        show(json.dumps(output.as_json(answer, secrets)))
    elif answer.demand:
        show(output.as_text(answer, secrets))
    return 0 if answer.options else REFUSED


def _read_options(args: Sequence[str]) -> FitOptions:
    options = parse_options("fit", args)
    if not options.model and not options.list:
        raise wrong_call("fit", "name a model: a folder, a GGUF file or a hub id")
    named = (parse_cards(text) for given in options.gpu for text in given.split(","))
    return FitOptions(
        model=options.model or "",
        engine_args=options.engine_args,
        context=options.context,
        concurrency=options.concurrency,
        cards=[(card, count) for cards, count in named for card in cards],
        node=machine_named(options.machine),
        json=options.json,
        list_catalogue=options.list,
    )


def _invocation(asked: FitOptions) -> Invocation:
    """Return the engine's arguments with the model put first, after any command that they name."""
    invocation = read_invocation(asked.engine_args)
    return replace(invocation, words=(asked.model, *invocation.words))


def _answer(trials: Trials, asked: FitOptions) -> tuple[output.Answer, list[Finding]]:
    """Return the answer, which is empty if the model cannot be sized, and the findings to log."""
    read, no_answer = trials.read, output.Answer(trials.engine.name, trials.fitter.small_cache)
    findings = [
        finding
        for finding in read.findings
        if finding.level in ("warning", "error") or Role.DESCRIBES_MODEL in finding.code.role
    ]
    if any(finding.level == "error" for finding in findings):
        return no_answer, findings
    if read.draft.model is None:
        message = "fit cannot size the model without its headers"
        fix = "give a local folder, a GGUF file, or a hub id that you have access to"
        return no_answer, [*findings, warning(codes.MODEL_UNSIZED, message, fix)]
    given = trials.fitter.given(read.draft)
    if asked.context and asked.context > max(given.full_context, given.context or 0):
        message = (
            f"--context {asked.context} is more than the model's {given.full_context:,} tokens"
        )
        fix = f"pass `--context {given.full_context}` or less"
        too_long = warning(codes.CONTEXT_BEYOND_MODEL, message, fix, about="--context")
        return no_answer, [*findings, too_long]
    search = CardSearch(trials, _demand(trials, asked, given))
    candidates = _candidates(asked, given, trials.fitter.counts)
    options, small_cache_only = search.options(candidates)
    if not options:
        findings += _reasons_for_no_fit(search, candidates)
    pod = search.cpu_pod() if (given.gpus or 1) == 1 else None
    answer = replace(
        no_answer, demand=search.demand, options=options, small_cache_only=small_cache_only, pod=pod
    )
    return answer, findings


def _demand(trials: Trials, asked: FitOptions, given: Given) -> Demand:
    """Ask for the user's context, or else for any from a useful length to the model's own."""
    if context := asked.context or given.context:
        return Demand(asked.concurrency, context, context)
    useful = max(USEFUL_CONTEXT, trials.read.draft.request.settings.min_context or 0)
    return Demand(asked.concurrency, min(useful, given.full_context), given.full_context)


def _candidates(asked: FitOptions, given: Given, usual_counts: Sequence[int]) -> list[Candidate]:
    """Return the cards to try, each with the user's GPU count or else the usual ones."""
    if (given.gpus or 0) > MOST_CARDS:
        raise UsageError(
            f"the engine's arguments use {given.gpus} GPUs; fit sizes up to {MOST_CARDS}"
        )
    wanted = asked.cards or [(card, None) for card in catalogue()]
    candidates = []
    for card, count in dict.fromkeys(wanted):
        if count and given.gpus not in (None, count):
            raise UsageError(
                f"--gpu {card.name}:{count} differs from the {counted(given.gpus or 1, 'GPU')} that"
                " the engine's arguments use; leave out one or the other"
            )
        fixed_count = count or given.gpus
        if fixed_count is None:
            counts = [size for size in usual_counts if size <= card.per_node]
            candidates.append(Candidate(card, counts, shows_all=bool(asked.cards)))
        elif asked.cards or fixed_count <= card.per_node:
            candidates.append(Candidate(card, [fixed_count], shows_all=True))
    if not candidates:
        raise UsageError(
            f"the engine's arguments use {given.gpus} GPUs, more than a usual machine has; name a"
            " card with --gpu"
        )
    return candidates


def _reasons_for_no_fit(search: CardSearch, candidates: Sequence[Candidate]) -> list[Finding]:
    """Return what a start would say on the largest set of GPUs that was tried."""
    card, counts, _ = max(
        candidates, key=lambda candidate: candidate.counts[-1] * (candidate.card.gpu.total or 0)
    )
    draft = search.on_cards(card, counts[-1])
    if search.demand.is_fixed:
        draft = draft.changed(SetFlag(search.trials.fitter.context_flag, search.demand.least))
    return search.faults(search.trials.run(draft))
