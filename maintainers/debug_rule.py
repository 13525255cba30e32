"""Show what one rule of `explain` is asked, and what it answers.

Run `python -m maintainers.debug_rule RULE [CODE]`. Without CODE, it runs the rule's own examples.
"""

import argparse
from collections.abc import Callable
from functools import partial, wraps
from traceback import format_exc
from unittest.mock import patch

from torch import Tensor

from checks.pitfalls.call import Call, NotApplicable
from checks.pitfalls.explain import explain
from checks.pitfalls.rule import COINCIDENCE, Advice, Rule, RuleResult, all_rules


def describe_call(call: Call) -> str:
    arguments = [
        f"{key}=<{value.dtype} {tuple(value.shape)}>"
        if isinstance(value, Tensor)
        else f"{key}={value!r}"
        for key, value in call.values.items()
    ]
    return f"`{call.site.code}` is {call.op}({', '.join(arguments)})"


def logged_answer(ask: Callable[[], RuleResult], log: list[str]) -> RuleResult:
    try:
        answer = ask()
    except NotApplicable as reason:
        log.append(f"    skipped: {reason}")
        raise
    except Exception:
        log.append(format_exc())
        raise
    if callable(answer):
        log.append("    waits for the result")
        return partial(logged_advice, answer, log)
    log.append(f"    {describe_advice(answer)}")
    return answer


def logged_advice(ask: Callable[[], Advice | None], log: list[str]) -> Advice | None:
    answer = logged_answer(ask, log)
    return answer if isinstance(answer, Advice) else None


def describe_advice(advice: Advice | None) -> str:
    if advice is None:
        return "answers None"
    if advice is COINCIDENCE:
        return "answers COINCIDENCE"
    return f"answers {advice.cause!r}, with fixes to try: {advice.fixes}"


def debug(rule: Rule, code: str) -> str:
    """Run `explain` on `code`, and report each question to the rule and then the explanation."""
    log: list[str] = []
    check = rule.check

    @wraps(check)
    def logged_check(call: Call) -> RuleResult:
        log.append(describe_call(call))
        return logged_answer(partial(check, call), log)

    with patch.dict(vars(rule), check=logged_check):
        explanation = explain(code)
    asked = "\n".join(log) or "The rule was never asked."
    return f"--- The code\n{code}\n--- The rule\n{asked}\n--- The user sees\n{explanation!r}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rule", help="the name of the rule's function")
    parser.add_argument("code", nargs="?", help="Python code, which can use torch and F")
    options = parser.parse_args()
    rules = {rule.name: rule for rule in all_rules()}
    if options.rule not in rules:
        parser.error(f"There is no rule {options.rule}. Is its module in rules.MODULES?")
    rule = rules[options.rule]
    for code in [options.code] if options.code else [rule.example, rule.innocent]:
        if code:
            print(debug(rule, code))


if __name__ == "__main__":
    main()
