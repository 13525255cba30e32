"""The edits that the repair search tries: which one comes first, and what it says."""

import ast
import re
from textwrap import dedent, indent

import pytest
import torch
import torch.nn.functional as F

from checks import verify
from checks.catalog import built_in
from checks.judging.suite import Suite
from checks.repair.code import AnalyzedCode
from checks.repair.edits import format_edit_message, ranked_edits
from checks.runner.evidence_probes import RecordValueTypes
from checks.runner.local import LocalRunner
from checks.runner.protocol import CallOptions
from checks.runtime.isolation import standard_torch_state
from tests.bank import ANSWERS
from tests.judging.answers import define_function


def define(parameters, body):
    """Define a function as a notebook's cell would, with its source."""
    text = f"def f({', '.join(parameters)}):\n{indent(body.strip(), '    ')}\n"
    return define_function("f", text, F=F)


def analyze(function, arguments):
    """Call the function, and return its code with the values that it had."""
    runner = LocalRunner(function)
    [observation] = runner.observe([arguments], RecordValueTypes(), CallOptions())
    return AnalyzedCode(runner.source().text, observation.result.notes)


def messages_by_body(body, **arguments):
    """Return the message of each edit of a function, under the body that the edit gives."""
    code = analyze(define(arguments, body), tuple(arguments.values()))
    return {
        dedent(text.partition("\n")[2]).strip(): format_edit_message(edit, code.text)
        for edit, text in ranked_edits(code, "values", raised=False)
    }


PACKED_POSITIONS = """
token = torch.arange(total, device=lengths.device)
ends = lengths.cumsum(0)
sequence = {}
return sequence, token - {}[sequence]
"""
SEQUENCE_LOGPROB = """
targets = labels[:, {}]
terms = logits[:, {}].log_softmax(2).gather(2, {}[..., None])[..., 0]
return terms.masked_fill(targets == -100, 0).sum(1)
"""
WRITES_TO_THE_PARENTS = """
starts = torch.arange(len(parents), device=cache.device)[:, None] * parents.shape[1]
rows = (parents + starts).flatten()
new = cache.clone()
new[rows] = cache
return new
"""
GATHER_OR_FILL = """
pixels = images.flatten(2)
n = pixels.shape[2]
read = pixels.take_along_dim(flat.clamp(0, n - 1)[:, None], 2)
inside = {}
return torch.where(inside[:, None], read, fill)
"""


@pytest.mark.parametrize(
    "name, body, repaired, words",
    [
        (
            "packed_positions",
            PACKED_POSITIONS.format("torch.bucketize(token, ends)", "(ends - lengths)"),
            "torch.bucketize(token, ends, right=True)",
            "the default value of the option `right`",
        ),
        (
            "packed_positions",
            PACKED_POSITIONS.format("torch.repeat_interleave(lengths)", "(ends - lengths)"),
            "output_size=total",
            "the option `output_size`",
        ),
        (
            "packed_positions",
            PACKED_POSITIONS.format(
                "torch.bucketize(token, ends, right=True)", "lengths.cumsum(0)"
            ),
            "(lengths.cumsum(0) - lengths)[sequence]",
            "includes the current element",
        ),
        (
            "sequence_logprob",
            SEQUENCE_LOGPROB.format(":-1", "1:", "targets.clamp(min=0)"),
            "labels[:, 1:]\n    terms = logits[:, :-1]",
            "shift the other way",
        ),
        (
            "sequence_logprob",
            SEQUENCE_LOGPROB.format("1:", ":-1", "targets"),
            "targets.clamp(min=0)[..., None]",
            "the negative elements of `targets`",
        ),
        ("reorder_beams", WRITES_TO_THE_PARENTS, "new[...] = cache[rows]", "where each value goes"),
        (
            "restore_order",
            "index = order[..., None].expand_as(values)\nreturn values.gather(1, index)",
            "order.argsort(-1)",
            "the permutation `order`",
        ),
        (
            "split_heads",
            "return x.view(len(x), heads, x.shape[1], -1)",
            "x.view(len(x), x.shape[1], heads, -1).transpose(1, 2)",
            "`view` keeps the elements in row-major order",
        ),
        (
            "read_pages",
            "return pool[table].flatten(1, 2)[:, -length:]",
            "[:, :length]",
            "from the other end",
        ),
        (
            "to_rgb",
            "return torch.stack([red, green, blue]).reshape(*red.shape, 3)",
            "blue]).permute(1, 2, 0)",
            "swap or move dimensions",
        ),
        (
            "swap_rows_",
            "if i == j:\n    return\nx[[i, j]] = x[[j, i]]\nreturn x",
            "j):\n    x[[i, j]]",
            "remove the `if` statement that tests `i == j`",
        ),
        ("swap_rows_", "x[i], x[j] = x[j].clone(), x[i]\nreturn x", "(), x[i].clone()", "a view"),
        (
            "gather_or_fill",
            GATHER_OR_FILL.format("flat >= 0 & flat < n"),
            "(flat >= 0) & (flat < n)",
            "computes `&` before",
        ),
        (
            "gather_or_fill",
            GATHER_OR_FILL.format("0 <= flat < n"),
            "(0 <= flat) & (flat < n)",
            "element by element",
        ),
        (
            "restore_order",
            "inverse = order.sort(1)\nreturn values.take_along_dim(inverse[..., None], 1)",
            "sort(1).indices",
            "returns two tensors",
        ),
        ("channel", "return images[:][c]", "images[:, c]", "chained indexing"),
        (
            "segment_softmax",
            "zeros = scores.new_zeros(num_segments)\n"
            "top = zeros.scatter_reduce(0, ids, scores, 'amax', include_self=False)\n"
            "e = (scores - top[ids]).exp()\n"
            "totals = zeros.index_add(0, ids, e)\n"
            "return e / totals",
            "e / totals[ids]",
            "index `totals` in `e / totals`",
        ),
    ],
)
def test_the_first_edit_that_passes_fixes_the_mistake(name, body, repaired, words):
    verdict = verify(name, define(built_in().exercise(name).parameters, body))
    assert repaired in verdict.repair
    assert words in verdict.message


X = torch.arange(6.0).reshape(2, 3)
INDEX = torch.tensor([1, 0])


@pytest.mark.parametrize(
    "body, edited, message",
    [
        ("return n >> 1", "return n", "leave the operand `1` out of `n >> 1`"),
        ("return n + 1", "return n", "change the value of `n + 1` by 1"),
        ("return x.expand(2, 3)", "return x", "remove `expand` from `x.expand(2, 3)`"),
        (
            "return x.sum(0), x.mean(0)",
            "return x.sum(1), x.mean(1)",
            "change `0` in `x.sum(0)` to another dimension, and make the same change "
            "to `0` in `x.mean(0)`",
        ),
        (
            "return x.unflatten(1, (1, -1))",
            "return x.unflatten(1, (2, -1))",
            "change `1` in `x.unflatten(1, (1, -1))` to another number",
        ),
        (
            "return x.topk(1, 0)",
            "return x.topk(1, 1)",
            "change `0` in `x.topk(1, 0)` to another dimension",
        ),
        (
            "return x.topk(1, 0)",
            "return x.topk(2, 0)",
            "change `1` in `x.topk(1, 0)` to another number",
        ),
        (
            "return F.unfold(x[None], (2, 2))",
            "return F.unfold(x[None], (1, 2))",
            "change `2` in `F.unfold(x[None], (2, 2))` to another number",
        ),
        ("x[0] += 1", "x[0] = 1", "use another assignment operator in `x[0] += 1`"),
        (
            "return x[:, 2]",
            "return x[:, n]",
            "replace `2` in `x[:, 2]` with a value that comes from the arguments",
        ),
        ("x.neg()\nreturn x", "x = x.neg()\nreturn x", "keep that result"),
        (
            "return dict(a=1, b='{it}')",
            "return dict(a=2, b='{it}')",
            "change `a=1` in `dict(a=1, b='{it}')` to another number",
        ),
    ],
)
def test_a_message_names_the_kind_of_change(body, edited, message):
    assert messages_by_body(body, x=X, n=2)[edited].endswith(
        f"Your function will pass if you {message}."
    )


@pytest.mark.parametrize(
    "call, option",
    [
        ("torch.searchsorted(i, i)", "right=True"),
        ("x.topk(1)", "largest=False"),
        ("x.sum(1)", "keepdim=True"),
        ("x.nonzero()", "as_tuple=True"),
        ("x.index_put((i,), x)", "accumulate=True"),
        ("torch.div(i, 2)", 'rounding_mode="floor"'),
        ("F.interpolate(x[None, None], 2)", 'mode="bilinear"'),
        ("F.cross_entropy(x, i)", 'reduction="none"'),
        ("torch.nn.utils.rnn.pad_sequence([x])", "batch_first=True"),
    ],
)
def test_options_come_from_torchs_signatures(call, option):
    assert f"return {call[:-1]}{'' if '()' in call else ', '}{option})" in messages_by_body(
        f"return {call}", x=X, i=INDEX
    )


def test_an_option_that_is_passed_by_position_is_not_added():
    bodies = messages_by_body("return x.sum(1, False)", x=X)
    assert "return x.sum(1, True)" in bodies
    assert not [body for body in bodies if "keepdim" in body]


def test_only_an_index_that_was_given_is_wrapped():
    bodies = messages_by_body("j = i - 1\nreturn x[j], j", x=X, i=INDEX)
    assert {body for body in bodies if "%" in body} == {
        f"j = (i % {size}) - 1\nreturn x[j], j"
        for size in ("x.shape[0]", "x.shape[1]", "i.shape[0]")
    }


def test_no_operation_is_added_to_a_tensor_that_is_written_to():
    bodies = messages_by_body("x[i] = 0\nx[0].add_(1)", x=X, i=1)
    lines = {line for body in bodies for line in body.splitlines()}
    writes = {line for line in lines if line.endswith((" = 0", "add_(1)"))}
    assert {"x[:, i] = 0", "x[1].add_(1)"} <= writes
    one_indexing = r"\[([^][]|shape\[\d\])*\]"
    plain_write = rf"(return |x = )?[xi]({one_indexing})?( = 0|\.add_\(1\))"
    assert [line for line in writes if not re.fullmatch(plain_write, line)] == []


def test_a_condition_gets_no_arithmetic():
    bodies = messages_by_body("if a == b:\n    return x\nreturn x", x=X, a=1, b=2)
    conditions = {body.partition(":")[0] for body in bodies if body.startswith("if")}
    assert {"if a != b", "if b == b"} <= conditions
    assert all(re.fullmatch(r"if [ab] (==|!=|<) [ab]", condition) for condition in conditions)


UNUSUAL_BODIES = [
    "return F.unfold(x, (2, 2)), x.narrow(*n), x.select(), x.roll(), x.narrow(1), x.view()",
    "return x[()], x[...], x[::], x[~n:], x[:~n], x[n:-n, ...][()], (1)(2), x.scatter(*n, **i)",
    "return f'é{x[0]!r:>{n + 1}} {i.sum(0)}', x.sum(0)",
    "a = b = x\n(c, [d, *e]) = x, i\nx.y = i.z = 1\nx.y += 1\nz: int\ndel a\nreturn",
    "try:\n    x[i] += 1\nexcept (A, B) as e:\n    x.add_(1)\nfinally:\n    pass",
    "match n:\n    case -1 | [1, *_] | {'a': 2} if x:\n        x[i] = x",
    "def g(y=1):\n    return y[1:]\nclass C: k = 1\nreturn (lambda: (t := x[i]))(), {i: x}",
    "while 0 < n < 3 < i or not x in i is None:\n    with a, b as x[0]:\n        yield from x",
    "return torch.ops(x), torch.name(1), x.__len__(), x._(), _(x), x.overloads(1), 1e999, 1j",
    "j = j[i]\nj = x[j]; i = i\nreturn [j for x[0] in i], x.cumsum(), cumsum(), x.zero_(*i)",
]


@pytest.mark.parametrize("body", UNUSUAL_BODIES)
@pytest.mark.parametrize(
    "kind, shape",
    [("floats", (2, 1, 3)), ("indices", (2,)), ("mask", ()), ("int", ()), ("list", (2,)), ("", ())],
)
def test_unusual_code_is_edited_whatever_its_values_are(body, kind, shape):
    source = f"def f(x, i, n):\n{indent(body, '    ')}"
    nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.expr)]
    ranges = [
        (node.lineno, node.col_offset, node.end_lineno, node.end_col_offset) for node in nodes
    ]
    notes = [(key, kind, shape) for key in ("x", "i", "n", "j", *ranges) if kind]
    edits = [edit for edit, _ in ranked_edits(AnalyzedCode(source, notes), "values", raised=True)]
    assert edits
    assert all(format_edit_message(edit, source).endswith(".") for edit in edits)


def test_every_message_is_one_or_two_plain_sentences():
    messages = set()
    with standard_torch_state(0):
        for name, answer in {answer.exercise: answer for answer in ANSWERS if answer.fault}.items():
            exercise = built_in().exercise(name)
            if exercise.simulation or not exercise.parameters:
                continue
            code = analyze(answer.function, Suite(exercise, 0).cases[0].arguments)
            messages |= {edit.message for edit, _ in ranked_edits(code, "device", raised=False)}
    assert len(messages) > 50
    for message in messages:
        words = re.sub(r"`[^`]*`", "`code`", message)
        assert re.fullmatch(r"([A-Z`{][^.]*\. )?Your function will pass if you [^.]*", words)
        assert not re.search(r"\b(brackets|position|slip|fault|belongs?|wrong)\b", words)
