"""Put a call before the rules, and keep count of what they say."""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from checks.pitfalls.call import Call
from checks.pitfalls.explanation import Finding
from checks.pitfalls.fixes import Trial, offered, torchs_names
from checks.pitfalls.rule import CHANCE, Advice, Answer, Rule, rules_for
from checks.runtime.call_site import CallSite
from checks.runtime.tensors import map_tensors, tensors_in
from checks.runtime.torch_private import is_transforming, sample_of, untransformed

#: A rule that fails has nothing to say, and the user's program goes on. The tests turn this off.
FORGIVING = True
#: How many of `vmap`'s samples are looked at.
SAMPLES = 8


@dataclass(eq=False)
class Sighting:
    rule: Rule
    site: CallSite
    lesson: str
    cause: str
    remedy: str
    #: Fixes are tried once the watching is over, where they cannot disturb it.
    fixes: Sequence[Callable[[Trial], str | None]]
    count: int = 0

    @classmethod
    def of(cls, rule: Rule, call: Call, advice: Advice) -> "Sighting":
        names = torchs_names(call.frame) if advice.fixes else {}
        fixes = [partial(offered, call, fix, names) for fix in advice.fixes]
        return cls(rule, call.site, rule.lesson_for(call.op), advice.cause, advice.remedy, fixes)

    def recount(self, change: int) -> None:
        self.count += change

    def finding(self, trial: Trial | None) -> Finding:
        lines = list(filter(None, (fix(trial) for fix in self.fixes))) if trial else []
        return Finding(
            self.rule.name,
            self.site.line,
            ast.unparse(self.site.shown) if self.site.shown else "",
            self.cause[0].upper() + self.cause[1:],
            "\n".join(dict.fromkeys(lines)) or self.remedy,
            bool(lines),
            self.lesson,
            self.rule.silent,
            self.site.file,
            self.site.function,
            max(self.count, 1),
        )


class Traps:
    """One sighting for each rule and line, however often that line runs."""

    def __init__(self) -> None:
        self._seen: dict[tuple[Rule, str, int], Sighting] = {}
        self._by_chance: set[tuple[Rule, CallSite]] = set()

    def add(self, rule: Rule, call: Call, advice: Advice) -> None:
        if advice is CHANCE:
            self._by_chance.add((rule, call.site))
            return
        key = rule, call.site.file, call.site.line
        if key not in self._seen:
            self._seen[key] = Sighting.of(rule, call, advice)
        elif not self._seen[key].count:
            # What was said before has been taken back, or is still waiting.
            vars(self._seen[key]).update(vars(Sighting.of(rule, call, advice)))
        advice.recount = self._seen[key].recount
        advice.recount(advice.stands)

    def standing(self) -> Iterator[Sighting]:
        for each in self._seen.values():
            if each.count and (each.rule, each.site) not in self._by_chance:
                yield each


def _ask(question: Callable[..., Any], *about: Call) -> Answer:
    try:
        return question(*about)
    except Exception as error:
        if FORGIVING:
            return None
        raise SystemError(f"A rule failed: {question}") from error


def _is_ordinary(value: Any) -> bool:
    """Whether every tensor holds its own values, where a rule can read them without effect."""
    return all(
        type(each) in (Tensor, nn.Parameter)
        and each.layout is torch.strided
        and not (each.is_meta or each.is_nested or each.is_quantized or each.is_complex())
        for each in tensors_in(value)
    )


def ask_before(call: Call, rules: Sequence[Rule], traps: Traps) -> Callable[[Any], None]:
    """Ask about a call that is yet to be made. Gives the function to tell its result to."""
    if is_transforming():
        return _ask_of_samples(call, rules, traps)
    return _ask_before(call, rules, traps)


def _ask_before(call: Call, rules: Sequence[Rule], traps: Traps) -> Callable[[Any], None]:
    if not _is_ordinary((*call.args, *call.kwargs.values())):
        return lambda result: None
    # A node of a rule's making would be counted by activation checkpointing.
    answers, faults = [], []
    with torch.no_grad():
        for rule in rules:
            try:
                answers.append((rule, _ask(rule.check, call)))
            except SystemError as fault:
                # A rule may trip over arguments that torch is about to refuse.
                faults.append(fault)

    def afterwards(result: Any) -> None:
        call.result = result
        if faults:
            raise faults[0]
        with torch.no_grad():
            if call.lineage.marked:
                _ask(call.lineage.pass_on, call)
            for rule, answer in answers:
                if isinstance(advice := _ask(answer) if callable(answer) else answer, Advice):
                    traps.add(rule, call, advice)

    return afterwards


def sample(call: Call, number: int, plain: dict[int, Tensor]) -> Call:
    """The call as it is for one of `vmap`'s samples."""

    def unwrap(value: Any) -> Any:
        return map_tensors(lambda t: plain.setdefault(id(t), sample_of(t, number)[0]), value)

    earlier = [sample(each, number, plain) for each in call.earlier]
    args, kwargs, result = unwrap((call.args, call.kwargs, call.result))
    given = {"args": args, "kwargs": kwargs, "result": result, "earlier": earlier}
    return replace(call, **given, memory={}, parts=None)


def _ask_of_samples(call: Call, rules: Sequence[Rule], traps: Traps) -> Callable[[Any], None]:
    with untransformed():
        count = max((sample_of(t, 0)[1] for t in tensors_in(call.args)), default=1)
        samples = [sample(call, number, {}) for number in range(min(count, SAMPLES))]
        waiting = [_ask_before(each, rules, traps) for each in samples]

    def afterwards(result: Any) -> None:
        call.result, before = result, sum(each.count for each in traps.standing())
        with untransformed():
            for number, tell in enumerate(waiting):
                tell(map_tensors(lambda t, n=number: sample_of(t, n)[0], result))  # type: ignore[misc]
                if sum(each.count for each in traps.standing()) > before:
                    return

    return afterwards


def cause_of(call: Call) -> Sighting | None:
    """The first rule that knows why the call failed, with what is known of its operands' past."""
    with torch.no_grad():
        for rule in rules_for(call.op, False, call.in_place):
            if isinstance(advice := _ask(rule.check, call), Advice):
                operands = tensors_in((call.args, call.kwargs))
                pasts = (mark.history for each in operands for mark in call.lineage.all_of(each))
                advice.cause = " ".join([advice.cause, *filter(None, dict.fromkeys(pasts))])
                return Sighting.of(rule, call, advice)
    return None
