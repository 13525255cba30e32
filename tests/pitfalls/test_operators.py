"""A cause names each side of an operator with the user's own code."""

from types import SimpleNamespace

import pytest
import torch

from checks import explain
from checks.pitfalls import watcher
from checks.pitfalls.call import Call

OPERATORS = "+ - * / // % ** & | ^ << >> == != < <= > >=".split()


@pytest.fixture
def quoted(monkeypatch):
    """A function that runs code, and returns its last call's arguments by their quoted names."""
    last = {}
    ask_before_call = watcher.ask_before_call

    def record(call: Call, *others):
        last.clear()
        last.update({call.quote(key): value for key, value in call.values.items()})
        return ask_before_call(call, *others)

    def run(code, **names):
        assert explain(code, **names).error is None
        return {
            name: value.tolist() if isinstance(value, torch.Tensor) else value
            for name, value in last.items()
        }

    monkeypatch.setattr(watcher, "ask_before_call", record)
    return run


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("left, right", [(5, [3]), ([5], 3), ([5], [3])])
def test_each_side_of_each_operator_is_named(operator, left, right, quoted):
    a, b = (torch.tensor(side) if isinstance(side, list) else side for side in (left, right))
    assert quoted(f"a {operator} b", a=a, b=b) == {"`a`": left, "`b`": right}


@pytest.mark.parametrize("operator", ["+", "-", "*", "//", "%", "**", "&", "<<"])
def test_a_number_that_is_updated_with_a_tensor_is_named(operator, quoted):
    assert quoted(f"n {operator}= t", n=5, t=torch.tensor([3])) == {"`n`": 5, "`t`": [3]}


@pytest.mark.parametrize("operator", ["==", "<", "*"])
def test_a_parameter_and_a_tensor_keep_their_names_in_either_order(operator, quoted):
    names = {"t": torch.tensor([5.0]), "p": torch.nn.Parameter(torch.tensor([3.0]))}
    for code in (f"t {operator} p", f"p {operator} t"):
        assert quoted(code, **names) == {"`t`": [5], "`p`": [3]}


@pytest.mark.parametrize("number", ["n", "options.n", "sizes[0]", "table['n']", "-(1 - n) + 1"])
def test_a_number_is_recognised_beside_a_tensor_from_a_helper(number, quoted):
    names = {"n": 5, "options": SimpleNamespace(n=5), "sizes": [5], "table": {"n": 5}}
    names["helper"] = lambda: torch.tensor([3])
    for code in (f"({number}) * helper()", f"helper() * ({number})"):
        assert quoted(code, **names) == {f"`{number}`": 5, "`helper()`": [3]}


def test_sides_that_cannot_be_told_apart_get_no_name(quoted):
    names = {"number": lambda: 5, "tensor": lambda: torch.tensor([3])}
    assert quoted("number() * tensor()", **names) == {"the tensor": [3], "the other operand": 5}


def test_a_side_that_is_too_long_to_quote_is_named_by_its_place(quoted):
    name = "t" * 60
    found = quoted(f"n * {name}", n=5, **{name: torch.tensor([3])})
    assert found == {"`n`": 5, "the right operand": [3]}


@pytest.mark.parametrize("product", ["fill * ~ok", "~ok * fill"])
def test_blending_with_an_infinite_fill_names_the_mask_and_the_fill(product):
    names = {"v": torch.ones(2), "ok": torch.tensor([False, True]), "fill": -torch.inf}
    [finding] = explain(f"v * ok + {product}", **names).findings
    assert finding.cause == (
        "Element [1] of the product is NaN. For that element, `~ok` is False, but `fill` is "
        "infinite or NaN. Both 0 * inf and 0 * NaN are NaN."
    )


def test_a_fix_keeps_the_assignment_to_a_number():
    [finding] = explain("n = 1\nn -= keep", keep=torch.tensor([True])).findings
    assert finding.rule == "bools_are_subtracted" and not finding.fix_is_code


def test_infinity_over_infinity_is_not_called_zero_over_zero():
    names = {"a": torch.tensor([torch.inf, 1]), "b": torch.tensor([torch.inf, 0])}
    assert explain("a / b", **names).findings == ()
