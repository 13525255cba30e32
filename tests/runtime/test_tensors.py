import torch

from checks.runtime.tensors import faithful_copy, shares_memory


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
