"""Every edit of a piece of code, the likeliest first."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise
from os.path import commonprefix

from checks.repair import calls, indexing, statements, values
from checks.repair.code import Code, Edit

OF_A_NODE = (
    *(values.numbers, values.names, values.swaps, values.operators, values.terms),
    *(indexing.slices, indexing.entries, indexing.shapes),
    *(calls.functions, calls.options, calls.steps),
    *(statements.writes, statements.endings),
)
#: The mistakes that each kind of failure points to.
POINTS_TO = {
    "shape": "wrong_dim missing_dim wrong_size missing_dimension extra_dimension transposed "
    "unmerged",
    "dtype": "wrong_dtype",
    "inputs unchanged": "changed_input missing_copy",
    "in place": "missing_return result_discarded stray_call",
    "view": "stray_call list_for_index",
    "new memory": "missing_copy",
    "gradient": "stray_call",
    "device": "cpu_tensor",
}
#: These cannot mend a wrong value or shape.
ONLY_FOR = {"cpu_tensor": "device"}


def edits_of(code: Code, rule: str, raised: bool) -> Iterator[tuple[Edit, str]]:
    """Each edit with the text that it gives, for an answer that broke `rule`."""
    found = [edit for node in code.nodes for make in OF_A_NODE for edit in make(code, node)]
    found += [*values.confusions(code), *statements.orders(code)]
    found += _repeated(code, found)
    likely: Collection[str] = POINTS_TO.get(rule, "").split()
    gain = 0.4 if rule == "shape" else 3

    def weighed(edit: Edit) -> Edit:
        line = code.text.count("\n", 0, edit.culprit[0]) + 1
        nearby = 0.3 * (raised and line == code.last_line)
        return replace(edit, cost=edit.cost - gain * (edit.mistake in likely) - nearby)

    seen = {code.text}
    for edit in sorted(map(weighed, found), key=lambda each: each.cost):
        if (
            ONLY_FOR.get(edit.mistake, rule) == rule
            and (text := edit.applied(code.text)) not in seen
        ):
            seen.add(text)
            yield edit, text


def _repeated(code: Code, found: list[Edit]) -> list[Edit]:
    """One slip that was made in a few places, such as for the rows and again for the columns."""
    groups: dict[tuple[str, ...], list[Edit]] = defaultdict(list)
    for edit in (each for each in found if len(each.splices) == 1):
        [((start, end), new)] = edit.splices
        old = code.text[start:end]
        head = len(commonprefix([old, new]))
        tail = len(commonprefix([old[head:][::-1], new[head:][::-1]]))
        narrow = (start + head, end - tail), new[head : len(new) - tail]
        small = replace(edit, splices=(narrow,))
        groups[edit.mistake, old, new].append(small)
        if edit.cost <= 3:
            groups[edit.mistake, code.text[slice(*narrow[0])], narrow[1], ""].append(small)
    joined = []
    for first, *rest in groups.values():
        splices = sorted({each.splices[0] for each in (first, *rest)})
        if 1 < len(splices) <= 5 and all(a[0][1] < b[0][0] for a, b in pairwise(splices)):
            says = f"{first.says}, and the same slip comes again"
            joined.append(replace(first, cost=first.cost + 0.8, says=says, splices=tuple(splices)))
    return joined


def sentence(edit: Edit, text: str) -> str:
    """What is wrong with the culprit, in the learner's own code."""

    def quoted(code: str) -> str:
        flat = " ".join(code.replace("`", "'").split())
        return f"`{flat if len(flat) <= 70 else f'{flat[:30]} … {flat[-35:]}'}`"

    it = text[slice(*edit.culprit)]
    around = f" in {quoted(edit.around)}" if edit.around and len(it) < 16 else ""
    said = edit.says.replace("{around}", around, 1).replace("{it}", quoted(it), 1)
    return f"{said[0].upper()}{said[1:]}."
