"""How a rule reads the arguments of a call."""

from pkgutil import iter_modules
from typing import get_args

import numpy as np
import pytest
import torch

from checks import explain
from checks.pitfalls import rules
from checks.pitfalls.arguments import GivenArguments, Parameter
from checks.pitfalls.call import Call, NotApplicable
from checks.runtime.call_site import CallSite
from tests.pitfalls.given import names

SITE = CallSite("cell", "<module>", 1, silenced=False)
X = torch.zeros(3, 4)


def test_every_module_of_rules_has_its_place_in_the_order():
    assert sorted(rules.MODULES) == sorted(each.name for each in iter_modules(rules.__path__))


def test_every_parameter_can_be_read_as_given():
    assert set(GivenArguments.__annotations__) == set(get_args(Parameter))


def test_an_argument_has_one_name_however_it_is_passed():
    ids = torch.tensor([[0]])
    by_position = Call("scatter_", (X, 1, ids, 5), {}, SITE)
    by_keyword = Call("scatter_", (X,), {"dim": 1, "index": ids, "value": 5}, SITE)
    for call in (by_position, by_keyword):
        assert (call.op, call.in_place, call.dim, call.given.source) == ("scatter", True, 1, 5)
        assert call.input is X and call.index is ids


@pytest.mark.parametrize("name", ["index", "source", "mask", "target", "tensors", "dim", "result"])
def test_a_missing_argument_or_one_of_another_type_skips_the_rule(name):
    call = Call("gather", (X, torch.tensor([0, 1]), [0]), {}, SITE)
    with pytest.raises(NotApplicable):
        getattr(call, name)


def test_a_misspelt_argument_is_an_error():
    call = Call("gather", (X,), {}, SITE)
    assert not hasattr(call, "indx") and not hasattr(call.given, "indx")


def test_numpy_values_have_a_shape_and_can_be_a_dim():
    call = Call("topk", (np.zeros((3, 4)), 5, np.int64(1)), {}, SITE)
    assert (call.shape("input"), call.dim) == ((3, 4), 1)


@pytest.mark.parametrize(
    "code, cause",
    [
        ("x.cumsum(7)", "`x` is (3, 4), which is 2 dimensions, and it has no dimension 7."),
        ("x.squeeze(1, 7)", "`x` is (3, 4), which is 2 dimensions."),
    ],
)
def test_a_positional_dim_is_named_only_if_it_is_the_missing_one(code, cause):
    assert [finding.cause for finding in explain(code, **names()).findings] == [cause]


def test_two_rules_can_each_add_an_argument_to_one_call():
    slicing, adding = explain("k = 0\nx[ids, -k:] += 1", **names()).findings[-2:]
    assert slicing.fix == "x[ids, x.shape[1] - k:] += 1"
    assert adding.rule == "repeats_are_added_once"
