"""The generated cases cover the inputs on which indexing bugs show."""

import pytest
import torch

from checks.catalog import built_in
from checks.judging.suite import Suite
from checks.runtime.tensors import tensors_in

EXERCISES = built_in().exercises


def fixed_arguments(name):
    """Return the arguments of the cases that two seeds have in common."""
    pairs = zip(Suite(EXERCISES[name], seed=1).cases, Suite(EXERCISES[name], seed=2).cases)
    return [first.arguments for first, second in pairs if first.scenario == second.scenario]


@pytest.mark.parametrize("name", [name for name in EXERCISES if not EXERCISES[name].simulation])
def test_every_run_has_the_cases_that_hide_bugs(name):
    first_tensors = [next(tensors_in(arguments)) for arguments in fixed_arguments(name)]
    assert any(not tensor.is_contiguous() for tensor in first_tensors)
    if name != "segment_sum_half":
        assert any(1 in tensor.shape for tensor in first_tensors)
        assert any(
            1 not in each.shape and len(set(each.shape)) == each.ndim for each in first_tensors
        )
    if first_tensors[-1].dtype == torch.float32:
        assert any(tensor.dtype == torch.float64 for tensor in first_tensors)
        are_probabilities = name == "top_p_mask"
        assert are_probabilities or any((tensor.abs() > 400).any() for tensor in first_tensors)


def test_indices_repeat_are_unsorted_and_reach_both_edges():
    calls = [(ids.tolist(), size) for _, ids, size in fixed_arguments("segment_sum")]
    assert any(ids != sorted(ids) and len(set(ids)) < len(ids) for ids, _ in calls)
    assert any({0, size - 1} <= set(ids) and size > 2 for ids, size in calls)
    assert any(not ids for ids, _ in calls)
    assert any(ids and max(ids) < size - 1 for ids, size in calls)


def test_the_seed_varies_the_rest():
    first, second = (Suite(EXERCISES["last_column"], seed).cases[-1] for seed in (1, 2))
    assert first.arguments[0].tolist() != second.arguments[0].tolist()
