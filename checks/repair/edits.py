"""Collect every edit of an answer's source, and put the likeliest first."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from os.path import commonprefix

from checks.repair import (
    arguments,
    calls,
    conversions,
    costs,
    indexing,
    operators,
    shapes,
    statements,
    values,
)
from checks.repair.code import AnalyzedCode, Edit, Span
from checks.repair.messages import quote_code
from checks.repair.syntax import SyntaxNode

#: Each editor takes the code and one of its nodes, and yields edits. The order of the editors
#: breaks ties in cost. Only these two edit a condition. Most other edits of a condition pass by
#: making it always true or always false, which says nothing about the mistake.
CONDITION_EDITORS = (values.other_variable_edits, operators.logic_edits)
#: These change code that the learner wrote.
CHANGING_EDITORS = (
    values.number_edits,
    *CONDITION_EDITORS,
    values.expression_edits,
    values.order_edits,
    operators.arithmetic_edits,
    indexing.slice_edits,
    indexing.subscript_edits,
    calls.function_edits,
    arguments.argument_edits,
    conversions.extra_operation_edits,
    statements.assignment_edits,
    statements.control_flow_edits,
)
#: These apply one more operation to a value.
ADDING_EDITORS = (
    operators.missing_operation_edits,
    indexing.inverse_permutation_edits,
    indexing.missing_indexing_edits,
    shapes.shape_edits,
    conversions.missing_conversion_edits,
)
#: For each rule that an answer can break, the mistakes that are likely to have caused it.
LIKELY_CAUSES = {
    "shape": {
        "wrong_dim",
        "missing_dim",
        "wrong_size",
        "missing_dimension",
        "extra_dimension",
        "transposed",
        "unmerged",
    },
    "dtype": {"wrong_dtype"},
    "inputs unchanged": {"changed_input", "missing_copy"},
    "in place": {"missing_return", "result_discarded", "stray_call"},
    "view": {"stray_call", "list_for_index"},
    "new memory": {"missing_copy"},
    "gradient": {"stray_call"},
    "device": {"cpu_tensor"},
}
#: The most places that one repeated edit may change.
MAX_REPEATED_PLACES = 5
#: Only edits up to this cost can join a "loose" group. `_group_same_changes` defines that term.
MAX_LOOSE_REPEAT_COST = 3
#: A culprit with more characters than this is quoted without the expression around it.
MAX_CULPRIT_LENGTH_WITH_CONTEXT = 15


def ranked_edits(code: AnalyzedCode, rule: str, raised: bool) -> Iterator[tuple[Edit, str]]:
    """Yield each edit with the source that it gives, the cheapest first.

    `rule` is the rule that the answer broke, and `raised` is whether it raised an error. No two
    edits give the same source.
    """
    edits = [edit for node in code.executed_nodes for edit in _edits_of_node(code, node)]
    edits += values.confused_variable_edits(code)
    edits += indexing.reversed_shift_edits(code)
    edits += statements.statement_order_edits(code)
    edits += _repeated_edits(code, edits)
    discounted = [_discount(code, edit, rule, raised) for edit in edits]

    known_texts = {code.text}
    for edit in sorted(discounted, key=lambda edit: edit.cost):
        # Moving a tensor to another device cannot fix a wrong value or shape.
        if edit.mistake == "cpu_tensor" and rule != "device":
            continue
        text = edit.apply(code.text)
        if text not in known_texts:
            known_texts.add(text)
            yield edit, text


def _edits_of_node(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    if node in code.nodes_in_conditions:
        editors = [*CONDITION_EDITORS]
    elif isinstance(node, ast.stmt) or code.is_written_to(node):
        # An operation on a tensor that is written to could make a copy, and lose the write.
        editors = [*CHANGING_EDITORS]
    else:
        editors = [*CHANGING_EDITORS, *ADDING_EDITORS]
    for editor in editors:
        yield from editor(code, node)


def _discount(code: AnalyzedCode, edit: Edit, rule: str, raised: bool) -> Edit:
    """Lower the edit's cost if it suits the broken rule, or is on the line that raised an error."""
    cost = edit.cost
    if edit.mistake in LIKELY_CAUSES.get(rule, ()):
        is_shape = rule == "shape"
        cost -= costs.LIKELY_SHAPE_CAUSE_DISCOUNT if is_shape else costs.LIKELY_CAUSE_DISCOUNT
    if raised:
        start, _ = edit.culprit
        line = code.text.count("\n", 0, start) + 1
        if line == code.last_line_run:
            cost -= costs.ERROR_LINE_DISCOUNT
    return edit if cost == edit.cost else replace(edit, cost=cost)


def _repeated_edits(code: AnalyzedCode, edits: list[Edit]) -> list[Edit]:
    """Return edits that fix one mistake in several places, such as for rows and for columns."""
    repeated = []
    for group in _group_same_changes(code, edits):
        if not 1 < len(group) <= MAX_REPEATED_PLACES:
            continue
        replacements = sorted(group)
        if _are_apart([span for span, _ in replacements]):
            first, *others = group.values()
            places = _places(code, first, others)
            repeated.append(
                replace(
                    first,
                    cost=first.cost + costs.REPEATED_EDIT_PENALTY,
                    message=f"{first.message}, and make the same change {places}",
                    replacements=tuple(replacements),
                )
            )
    return repeated


def _places(code: AnalyzedCode, first: Edit, others: list[Edit]) -> str:
    """Return words that say where the other edits are, such as "to `0` in `y.mean(0)`"."""
    quotations = [quote_culprit(edit, code.text) for edit in (first, *others)]
    if len(set(quotations)) < len(quotations):  # They would not tell the places apart.
        return f"in {len(others)} more {'place' if len(others) == 1 else 'places'}"
    return " and ".join(f"to {quotation}" for quotation in quotations[1:])


def _group_same_changes(
    code: AnalyzedCode, edits: list[Edit]
) -> Iterable[dict[tuple[Span, str], Edit]]:
    """Group the edits that make the same change.

    In an "exact" group, all edits have the same old code and the same new code. In a "loose" group,
    they only remove and insert the same characters, as `h -> h - 1` and `w -> w - 1` do. An edit's
    key in its group is a replacement of only the characters that change.
    """
    groups: dict[tuple[str, ...], dict[tuple[Span, str], Edit]] = defaultdict(dict)
    for edit in edits:
        if len(edit.replacements) != 1:
            continue
        [((start, end), new)] = edit.replacements
        old = code.text[start:end]
        prefix, suffix = _common_end_lengths(old, new)
        removed = old[prefix : len(old) - suffix]
        inserted = new[prefix : len(new) - suffix]
        change = (start + prefix, end - suffix), inserted
        groups["exact", edit.mistake, old, new].setdefault(change, edit)
        if edit.cost <= MAX_LOOSE_REPEAT_COST:
            groups["loose", edit.mistake, removed, inserted].setdefault(change, edit)
    return groups.values()


def _common_end_lengths(old: str, new: str) -> tuple[int, int]:
    """Return the lengths of the common prefix, and of the common suffix of what is left."""
    if new.startswith(old):  # Most edits only append code.
        return len(old), 0
    prefix = len(commonprefix([old, new]))
    suffix = len(commonprefix([old[prefix:][::-1], new[prefix:][::-1]]))
    return prefix, suffix


def _are_apart(spans: list[Span]) -> bool:
    """Return whether no two of the sorted `spans` overlap or touch."""
    return all(end < next_start for (_, end), (next_start, _) in pairwise(spans))


def format_edit_message(edit: Edit, text: str) -> str:
    """Return the edit's message as sentences that quote the learner's source, `text`."""
    return _fill_in(edit.message, edit, text) + "."


def quote_culprit(edit: Edit, text: str) -> str:
    """Quote the edit's culprit. A short one gets its context, as in "`0` in `x.sum(0)`"."""
    return _fill_in("{it}{around}", edit, text)


def _fill_in(template: str, edit: Edit, text: str) -> str:
    start, end = edit.culprit
    culprit = text[start:end]
    around = ""
    if edit.context and len(culprit) <= MAX_CULPRIT_LENGTH_WITH_CONTEXT:
        around = f" in {quote_code(edit.context)}"
    fields = {"{it}": quote_code(culprit), "{around}": around}
    return re.sub(r"\{it\}|\{around\}", lambda field: fields[field[0]], template)
