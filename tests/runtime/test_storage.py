import numpy as np
import pytest
import torch

from checks.runtime.storage import StridedLayout, storage_offsets

#: Each element of these views holds its own offset.
STORAGE = torch.arange(24)
VIEWS = {
    "scalar": STORAGE[5],
    "empty": STORAGE[3:3],
    "permuted": STORAGE.view(2, 3, 4).permute(2, 0, 1),
    "sliced": STORAGE.view(4, 6)[1:, ::2],
    "expanded": STORAGE[2:5].expand(2, 3),
    "overlapping": STORAGE.unfold(0, 4, 2),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_offsets_are_those_that_torch_reads(view):
    assert torch.equal(storage_offsets(view), view)
    offsets = StridedLayout.of(view).offsets_of(np.arange(view.numel()))
    assert offsets.tolist() == view.flatten().tolist()


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_an_offset_leads_back_to_its_first_element(view):
    offsets = view.flatten().tolist()
    expected = [offsets.index(offset) if offset in offsets else -1 for offset in range(24)]
    assert StridedLayout.of(view).flat_indices_at(np.arange(24)).tolist() == expected
