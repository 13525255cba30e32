import torch

from checks.runtime.finite_differences import VectorFunction, output_changes, perturbed_copies

x = torch.tensor([1.0, 5.0, 2.0], dtype=torch.float64)


def function_of_x(run):
    return VectorFunction(run, x, check_entry_count=lambda count: None)


def test_each_copy_has_one_new_value_in_row_major_order():
    zeros = torch.zeros(2, 2)
    copies = torch.stack(list(perturbed_copies(zeros.T, zeros + 1)))
    assert torch.equal(copies.reshape(4, 4), torch.eye(4))
    assert not zeros.any()


def test_a_nan_that_stays_is_not_a_change():
    before = torch.tensor([torch.nan, 1.0])
    changes = output_changes(before, torch.stack([before, before + 2]))
    assert [indices.tolist() for indices in changes.indices] == [[1], [1]]
    assert changes.differences.tolist() == [2]


def test_a_linear_function_has_weights():
    function = function_of_x(lambda v: 3 * v[1:] + 7)
    assert function.is_linear()
    assert function.linear_jacobian(function.run(x), 1e-9) == [(0, 1, 3.0), (1, 2, 3.0)]


def test_only_a_large_step_moves_an_argmax():
    function = function_of_x(lambda v: v.argmax()[None].double())
    assert not function.is_linear()
    assert function.dependencies(large_step=False) == []
    assert function.dependencies(large_step=True) == [(0, n, None) for n in range(3)]
