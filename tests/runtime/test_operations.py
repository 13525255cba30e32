"""The table of operations agrees with torch, and every operation that the package names exists."""

import ast
from pathlib import Path

import pytest
import torch

import checks
from checks.runtime.operations import OPERATOR_ALIASES, operation_of

PACKAGE = Path(checks.__file__).parent
HOMES = (torch.Tensor, torch, torch.nn.functional, torch.nn.utils.rnn, torch.ops.aten)


def is_known_to_torch(name):
    spellings = (name, f"{name}_", f"__{name}__")
    is_ours = name in OPERATOR_ALIASES.values()
    return is_ours or any(hasattr(home, spelling) for home in HOMES for spelling in spellings)


def strings_in(node):
    constants = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return [value for value in constants if isinstance(value, str)]


def listed_names(source):
    """The names in each `op_names(...)` of some source code."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(func=ast.Name(id="op_names"), args=[names]):
                yield from " ".join(strings_in(names)).split()


def test_every_listed_operation_exists():
    listed = {name for path in PACKAGE.rglob("*.py") for name in listed_names(path.read_bytes())}
    assert {"gather", "_safe_softmax", "__getitem__"} <= listed
    assert sorted(name for name in listed if not is_known_to_torch(name)) == []


def test_a_misspelt_operation_is_noticed():
    names = listed_names('GROUP = op_names("gather scater") | op_names("getitem")')
    assert [name for name in names if not is_known_to_torch(name)] == ["scater"]


@pytest.mark.parametrize(
    "function_name, name, in_place",
    [
        ("index_add", "index_add", False),
        ("index_add_", "index_add", True),
        ("__getitem__", "getitem", False),
        ("__setitem__", "setitem", True),
        ("__iadd__", "add", True),
        ("concat", "cat", False),
        ("__bool__", "number", False),
        ("bool", "bool", False),
        ("__rand__", "and", False),
        ("rand", "rand", False),
    ],
)
def test_all_spellings_of_an_operation_share_a_name(function_name, name, in_place):
    operation = operation_of(function_name)
    assert (operation.name, operation.in_place) == (name, in_place)


@pytest.mark.parametrize(
    "name, first_parameters",
    [
        ("gather", "self dim index"),
        ("take_along_dim", "self indices dim"),
        ("max", "self dim keepdim"),
        ("unfold", "self dimension size step"),
        ("cat", "tensors dim"),
        ("pad", "input pad mode value"),
        ("embedding", "input weight"),
        ("__setitem__", "self index value"),
        ("a_function_of_another_library", "self other"),
    ],
)
def test_parameters_come_in_torchs_order(name, first_parameters):
    expected = tuple(first_parameters.split())
    assert operation_of(name).parameters[: len(expected)] == expected


@pytest.mark.parametrize(
    "name, arguments",
    [
        ("reshape", (6,)),
        ("transpose", (0, 1)),
        ("narrow", (0, 0, 1)),
        ("__getitem__", (0,)),
        ("flip", (0,)),
        ("repeat", (1, 1)),
        ("index_select", (0, torch.tensor([0]))),
    ],
)
def test_whether_an_operation_gives_a_view(name, arguments):
    x = torch.zeros(2, 3)
    is_view = getattr(x, name)(*arguments).untyped_storage() is x.untyped_storage()
    assert operation_of(name).may_return_view == is_view
