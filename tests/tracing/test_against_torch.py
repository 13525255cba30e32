"""Traces of generated code, held against what torch gives on other data."""

import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from checks import trace
from checks.runtime.snippet import Snippet
from checks.runtime.tensors import all_indices

SETTINGS = settings(max_examples=120, deadline=None, derandomize=True, database=None)
shapes = st.lists(st.integers(1, 3), max_size=5).map(tuple)


def integers(draw, shape, low, high):
    count = torch.Size(shape).numel()
    values = draw(st.lists(st.integers(low, high), min_size=count, max_size=count))
    return torch.tensor(values, dtype=torch.int64).reshape(shape)


@st.composite
def brackets(draw):
    """A shape, the text between the brackets, and the index tensors that it names."""
    shape, parts, indices, dim = draw(shapes), [], {}, 0
    block = draw(st.sampled_from([(2,), (3,), (2, 2)]))
    while dim < len(shape):
        size, name = shape[dim], f"i{dim}"
        kind = draw(st.sampled_from(["int", "slice", "all", "none", "tensor", "tensor", "mask"]))
        if kind == "tensor":
            own = tuple(draw(st.sampled_from([1, length])) for length in block)
            indices[name] = integers(draw, own, -size, size - 1)
        elif kind == "mask":
            covered = shape[dim : dim + draw(st.integers(1, 2))]
            indices[name] = integers(draw, covered, 0, 1).bool()
            dim += len(covered) - 1
        parts.append(
            {
                "int": str(draw(st.integers(-size, size - 1))),
                "slice": f"{draw(st.integers(-3, 2))}::{draw(st.integers(1, 2))}",
                "all": ":",
                "none": "None",
            }.get(kind, name)
        )
        dim += kind != "none"
    return shape, ", ".join(parts) or "...", indices


def run(code, names):
    value, scope = Snippet(code).run({name: each.clone() for name, each in names.items()})
    return scope["x"] if value is None else value


def holds(code, shapes, indices):
    """Weights traced on one set of data must predict torch's result on another."""
    first, second = ({n: torch.randn(s).double() for n, s in shapes.items()} for _ in range(2))
    try:
        real = run(code, first | indices)
    except (IndexError, RuntimeError):
        assume(False)
    traced, other = trace(code, **first, **indices), run(code, second | indices)
    assert torch.equal(traced.result, real)
    for at in all_indices(real):
        total = sum(weight * second[name][p] for (name, p), weight in traced.sources(at).items())
        assert abs(total - other[at]) < 1e-9
    return traced


@SETTINGS
@given(brackets())
def test_reading(case):
    shape, inside, indices = case
    traced = holds(f"x[{inside}]", {"x": shape}, indices)
    assert traced.view_of == (None if indices else "x")


@SETTINGS
@given(brackets())
def test_the_choosers_are_the_entries_that_name_the_source(case):
    shape, inside, indices = case
    traced = holds(f"x[{inside}]", {"x": shape}, indices)
    for at in all_indices(traced.result):
        [(_, source)] = traced.sources(at)
        assert sorted(name for name, _ in traced.choosers(at)) == sorted(indices)
        for name, entry in traced.choosers(at):
            dim, index = int(name[1:]), indices[name]
            named = entry if index.dtype == torch.bool else (int(index[entry]) % shape[dim],)
            assert source[dim : dim + len(named)] == named


@SETTINGS
@given(brackets(), st.sampled_from(["=", "+=", "-="]), st.booleans())
def test_writing(case, operator, broadcast):
    shape, inside, indices = case
    try:
        window = run(f"x[{inside}]", {"x": torch.zeros(shape)} | indices).shape
    except IndexError:
        assume(False)
    holds(
        f"x[{inside}] {operator} v", {"x": shape, "v": window[1:] if broadcast else window}, indices
    )


@SETTINGS
@given(shapes.filter(len), st.data())
def test_calls_with_a_dim(shape, data):
    dim = data.draw(st.integers(-len(shape), len(shape) - 1))
    wide = list(shape)
    wide[dim] = 4
    indices = {
        "each": integers(data.draw, wide, 0, shape[dim] - 1),
        "line": integers(data.draw, (4,), 0, shape[dim] - 1),
    }
    calls = [
        f"x.gather({dim}, each)",
        f"x.take_along_dim(each, {dim})",
        f"x.index_select({dim}, line)",
        f"x.index_add({dim}, line, v, alpha=-2)",
        f"x.index_copy({dim}, line, v)",
        f"x.index_fill({dim}, line, 0)",
        f"x.scatter({dim}, each, v)",
        f"x.scatter_add_({dim}, each, v)",
        f"x.scatter_reduce({dim}, each, v, 'mean', include_self=False)",
        f"torch.cat([x, v, x], {dim})",
        f"torch.stack([x, x.flip({dim})], {dim}).sum(0)",
        f"F.pad(x, (1, 2)).roll(1, {dim}).cumsum({dim})",
        "F.interpolate(v.reshape(1, 1, -1, 2), (3, 3), mode='bilinear')",
    ]
    holds(data.draw(st.sampled_from(calls)), {"x": shape, "v": tuple(wide)}, indices)
