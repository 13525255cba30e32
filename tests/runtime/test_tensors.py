import pytest
import torch

from checks.runtime.tensors import (
    all_plain_tensors,
    faithful_copy,
    shares_memory,
    tensor_kind,
    why_not_comparable,
)


def test_a_faithful_copy_keeps_layout_and_sharing_but_not_memory():
    base = torch.arange(12.0).reshape(3, 4)
    given = {"base": base, "parts": [base[1:, ::2], base[0].expand(2, 4)], "n": 3}
    copy = faithful_copy(given)
    for original, twin in zip(given["parts"], copy["parts"]):
        assert torch.equal(original, twin)
        assert (twin.stride(), twin.storage_offset()) == (
            original.stride(),
            original.storage_offset(),
        )
        assert shares_memory(twin, copy["base"]) and not shares_memory(twin, base)


def test_a_faithful_copy_keeps_leaves_leaves():
    leaf = torch.ones(2, requires_grad=True)
    first, second = faithful_copy((leaf, leaf * 2))
    assert first.requires_grad and first.is_leaf
    assert second.requires_grad and not second.is_leaf


class Subclass(torch.Tensor):
    pass


@pytest.mark.parametrize(
    "tensor, kind, reason, is_plain",
    [
        (torch.ones(2), "ordinary", "", True),
        (torch.nn.Parameter(torch.ones(2)), "ordinary", "", True),
        (torch.ones(2).as_subclass(Subclass), "ordinary", "", False),
        (torch.ones(2).to(torch.uint16), "rare dtype", "uint16", True),
        (torch.ones(2) * 1j, "complex or quantized", "complex64", False),
        (torch.ones(2, device="meta") * 1j, "meta", "meta", False),
        (torch.ones(2).to_sparse(), "sparse or nested", "sparse or nested", False),
    ],
)
def test_kinds_of_tensor(tensor, kind, reason, is_plain):
    assert tensor_kind(tensor) == kind
    assert why_not_comparable(tensor) == reason
    assert all_plain_tensors([3, {"x": tensor}]) == is_plain
