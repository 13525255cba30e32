"""Which dimensions an operation carries through untouched, as `x.sum(1)` does dimension 0.

Along those, an output can depend only on the inputs in its own lane.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from checks.runtime.storage import StridedLayout
from checks.tracing import operations
from checks.tracing.limits import Budget
from checks.tracing.links import NO_WEIGHT, Links, Pull, Read, Rule, runs
from checks.tracing.memory import Operand
from checks.tracing.recorded_op import Step


@dataclass(frozen=True)
class Lanes:
    #: For each operand, the output's dimension that each of its own runs along, if any.
    dims: dict[Operand, dict[int, int]]
    #: Whether the operation reads the whole of a lane for each output in it.
    whole: bool


#: A letter for each dimension, as for `einsum`. Operands line up at the right, as they broadcast.
#: Beside each is whether whole lanes are read.
_SIGNATURES = {
    "mm": ("self=ik mat2=kj", "ij", True),
    "addmm": ("self=ij mat1=ik mat2=kj", "ij", True),
    "bmm": ("self=bik mat2=bkj", "bij", True),
    "baddbmm": ("self=bij batch1=bik batch2=bkj", "bij", True),
    "mv": ("self=ik vec=k", "i", True),
    "addmv": ("self=i mat=ik vec=k", "i", True),
    "multinomial": ("self=ik", "is", True),
    "nll_loss_forward": ("self=nc target=n", "n", False),
    "nll_loss2d_forward": ("self=nchw target=nhw", "nhw", False),
    "grid_sampler_2d": ("input=ncyx grid=nhwk", "nchw", False),
    "grid_sampler_3d": ("input=nczyx grid=ndhwk", "ncdhw", False),
    "_scaled_dot_product_flash_attention_for_cpu": (
        "query=bhxy key=bhxy value=bhxy attn_mask=bhxy",
        "bhle",
        False,
    ),
}


def lanes_of(step: Step, number: int) -> Lanes | None:
    name, given, shape = step.name, step.arguments, step.outputs[number].shape
    first = next(iter(step.operands))
    rank = len(first.shape)

    def leading(count: int) -> dict[int, int]:
        return {dim: dim for dim in range(count)}

    whole = True
    if name in operations.ALONG_DIMS:
        named = given.get("dim")
        along = {
            dim % max(rank, 1) for dim in np.atleast_1d([] if named is None else named).tolist()
        }
        kept = [dim for dim in range(rank) if along and dim not in along]
        dims = {first: {dim: dim if len(shape) == rank else at for at, dim in enumerate(kept)}}
        whole = name not in operations.SCANS
    elif name in operations.OF_THE_WHOLE:
        dims = {}
    elif name in ("searchsorted", "bucketize", "isin"):
        sought, rows = given["elements" if name == "isin" else "self"], given.get("sorted_sequence")
        dims = {sought: leading(len(shape))} | ({rows: leading(rank - 1)} if rows else {})
    elif name in ("max_pool2d_with_indices", "max_pool3d_with_indices") or (
        not number and ("pool" in name or "upsample" in name) and name.count("backward") == 0
    ):
        sides = next((int(each) for each in name if each in "123"), rank)
        dims, whole = {first: leading(rank - sides)}, False
    elif number:
        return None
    elif name in _SIGNATURES:
        spelt, letters, whole = _SIGNATURES[name]
        letters, dims = letters[len(letters) - len(shape) :], {}
        for key, own in (each.split("=") for each in spelt.split()):
            if isinstance(operand := given[key], Operand):
                own = own[len(own) - len(operand.shape) :]
                dims[operand] = {d: letters.index(c) for d, c in enumerate(own) if c in letters}
    elif name == "convolution":
        dims, whole = {first: leading(1)}, False
        if given["groups"] == 1:
            dims |= {given["weight"]: {int(given["transposed"]): 1}, given["bias"]: {0: 1}}
    elif name in ("segment_reduce", "_pack_padded_sequence"):
        dims, whole = {}, False
    elif name == "native_layer_norm":
        dims, whole = {first: leading(rank - len(given["normalized_shape"]))}, False
    else:
        return None
    # A size of 1 is broadcast. Any other misfit, as of grouped heads, ties the lanes together.
    pairs = [(e.shape[dim], out) for e in step.operands for dim, out in dims.get(e, {}).items()]
    tied = {out for size, out in pairs if size not in (1, shape[out])}
    fitting = {
        e: {d: o for d, o in dims.get(e, {}).items() if o not in tied and e.shape[d] == shape[o]}
        for e in step.operands
    }
    return Lanes(fitting, whole)


def whole_lanes(
    operand: Operand, dims: dict[int, int], shape: Sequence[int], links: Links, budget: Budget
) -> Links:
    """Link each output to all of the operand that lies in its lane."""
    own, strides = operand.layout, [0] * len(shape)
    for dim, out in dims.items():
        strides[out] = own.strides[dim]
    starts = links.to(
        StridedLayout(tuple(shape), tuple(strides), own.start).offsets_of(links.at), NO_WEIGHT
    )
    starts = starts.merged()
    lane = StridedLayout(
        tuple(1 if d in dims else n for d, n in enumerate(own.shape)), own.strides, 0
    )
    rows, members = runs(np.zeros_like(starts.at), np.full(len(starts), lane.size), budget)
    return starts[rows].to(starts.at[rows] + lane.offsets_of(members))


def lanes_read(operand: Operand, dims: dict[int, int], wanted: Tensor) -> Read:
    order = [dims[dim] for dim in sorted(dims)]
    lanes = wanted.new_tensor(wanted.numpy().any(tuple({*range(wanted.ndim)} - {*order})))
    lanes = lanes.permute([sorted(order).index(out) for out in order])
    sizes = [size if dim in dims else 1 for dim, size in enumerate(operand.shape)]
    return Read(operand, lanes.reshape(sizes).expand(operand.shape))


class Ranking(Rule):
    """Outputs that move in jumps, such as `argmax`: anything in the lane can change them."""

    def __init__(self, step: Step, number: int, lanes: Lanes) -> None:
        super().__init__(step, number)
        self.lanes = lanes

    def pull(self, links: Links, budget: Budget) -> Iterator[Pull]:
        for each in self.step.tracked:
            dims = self.lanes.dims[each]
            yield Pull(each, whole_lanes(each, dims, self.output.shape, links, budget))

    def reads(self, wanted: Tensor) -> Iterator[Read]:
        return (lanes_read(each, self.lanes.dims[each], wanted) for each in self.step.tracked)
