"""What is known of torch's operations by name. One that is not listed is followed by autograd."""

from functools import cache
from typing import Any

import torch

from checks.runtime.torch_private import parameters_of


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


MASK_DTYPES = (torch.bool, torch.uint8)
#: The arguments that pick values and give none.
STEERING = _names("index indices mask condition offsets lengths")

READS = _names("index _unsafe_index masked_select embedding gather take index_select")
WRITES = _names(
    "index_put _index_put_impl masked_scatter scatter scatter_add scatter_reduce put index_add "
    "index_copy index_fill index_reduce"
)
BAGS = _names("_embedding_bag _embedding_bag_forward_only")
#: These touch only the rows that they are asked for, so their table may be of any size.
LOOKUPS = READS | BAGS | {"embedding_renorm"}
#: Each element of the result is one of the input's, or a constant.
MOVES = _names(
    "cat stack flip roll rot90 repeat tril triu im2col constant_pad_nd diag_embed block_diag "
    "pixel_shuffle pixel_unshuffle channel_shuffle select_scatter slice_scatter diagonal_scatter "
    "reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d "
    "replication_pad3d"
)
COPIES = _names("clone _to_copy copy fill")
#: These write `self` without reading it.
FILLS = _names(
    "copy_ fill_ zero_ uniform_ normal_ bernoulli_ random_ exponential_ geometric_ cauchy_ "
    "log_normal_"
)
SCANS = _names("cumsum cumprod logcumsumexp cummax cummin")
#: These treat each line along `dim` by itself, or with no `dim` the whole tensor.
ALONG_DIMS = SCANS | _names(
    "sum nansum mean prod amax amin aminmax max min argmax argmin any all count_nonzero var std "
    "var_mean std_mean logsumexp linalg_vector_norm norm median nanmedian mode kthvalue sort topk "
    "_softmax _safe_softmax _log_softmax"
)
#: Any element of the input can change any of the result.
OF_THE_WHOLE = _names("_unique _unique2 unique_dim unique_consecutive histc")
_UNTAGGED = COPIES | _names(
    "masked_fill where floor_divide hardswish _prelu_kernel bernoulli normal poisson binomial "
    "native_dropout rrelu_with_noise _standard_gamma"
)


def name_of(operation: Any) -> str:
    """Without the `_` of a call in place."""
    name = operation.overloadpacket.__name__
    return name if name.endswith("__") else name.removesuffix("_")


def functional(operation: Any) -> Any:
    """The form of `operation` that writes to nothing."""
    return getattr(getattr(torch.ops, operation.namespace), name_of(operation))


@cache
def is_pointwise(operation: Any) -> bool:
    name = name_of(operation)
    if torch.Tag.pointwise in operation.tags or name in _UNTAGGED:
        return True
    plain = getattr(getattr(getattr(torch.ops, operation.namespace), name, None), "default", None)
    return plain is not None and torch.Tag.pointwise in plain.tags


@cache
def schema(operation: Any) -> list[Any]:
    return parameters_of(operation)


@cache
def written_by(operation: Any) -> list[str]:
    return [each.name for each in schema(operation) if each.alias_info and each.alias_info.is_write]


def named(operation: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """All the arguments by name, with those left at their defaults."""
    given = dict(zip((each.name for each in schema(operation)), args)) | kwargs
    return {each.name: given.get(each.name, each.default_value) for each in schema(operation)}


def call(operation: Any, arguments: dict[str, Any], function: Any = None) -> Any:
    """Call `operation`, or `function` in its place, with arguments that `named` gave."""
    present = [each for each in schema(operation) if each.name in arguments]
    places = [arguments[each.name] for each in present if not each.kwarg_only]
    keywords = {each.name: arguments[each.name] for each in present if each.kwarg_only}
    return (function or operation)(*places, **keywords)
