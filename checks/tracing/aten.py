"""Group torch's operations by how they are traced, and read their schemas.

The names are those below autograd, where `x[i]` is `index` and `F.unfold` is `im2col`. An operation
that is in none of the groups is followed with autograd.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, Protocol

import torch
from torch import Tensor

from checks.runtime.tensors import tensors_in
from checks.runtime.torch_private import parameters_of

#: An operator's arguments by name. The type of each depends on the operator's schema.
OperatorArguments = dict[str, Any]


class TorchOperator(Protocol):
    """One overload of an operation, such as `torch.ops.aten.add.Tensor`.

    torch's own class for these, `OpOverload`, is private. This lists the parts that are used here.
    """

    namespace: str
    tags: Sequence[torch.Tag]
    is_view: bool
    #: All the overloads of the operation, such as `torch.ops.aten.add`.
    overloadpacket: Callable[..., object]

    def __call__(self, *args: object, **kwargs: object) -> object: ...

    def decompose(self, *args: object, **kwargs: object) -> object: ...

    def __hash__(self) -> int: ...


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


MASK_DTYPES = (torch.bool, torch.uint8)
#: The parameters that choose which values are used, and give no values themselves.
CHOOSER_PARAMETERS = _names("index indices mask condition offsets lengths")

INDEXED_READ_OPS = _names("index _unsafe_index masked_select embedding gather take index_select")
INDEXED_WRITE_OPS = _names(
    "index_put _index_put_impl masked_scatter scatter scatter_add scatter_reduce put index_add "
    "index_copy index_fill index_reduce"
)
EMBEDDING_BAG_OPS = _names("_embedding_bag _embedding_bag_forward_only")
#: These touch only the rows that they are asked for, so their table may be of any size.
LOOKUP_OPS = INDEXED_READ_OPS | EMBEDDING_BAG_OPS | {"embedding_renorm"}
#: Each element of the result is one of the input's, or a constant.
REARRANGING_OPS = _names(
    "cat stack flip roll rot90 repeat tril triu im2col constant_pad_nd diag_embed block_diag "
    "pixel_shuffle pixel_unshuffle channel_shuffle select_scatter slice_scatter diagonal_scatter "
    "reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d "
    "replication_pad3d"
)
COPY_OPS = _names("clone _to_copy copy fill")
#: These write `self` without reading it.
OVERWRITING_OPS = _names(
    "copy_ fill_ zero_ uniform_ normal_ bernoulli_ random_ exponential_ geometric_ cauchy_ "
    "log_normal_"
)
SCAN_OPS = _names("cumsum cumprod logcumsumexp cummax cummin")
#: These treat each slice along `dim` separately. With no `dim`, the whole tensor is one slice.
ALONG_DIM_OPS = SCAN_OPS | _names(
    "sum nansum mean prod amax amin aminmax max min argmax argmin any all count_nonzero var std "
    "var_mean std_mean logsumexp linalg_vector_norm norm median nanmedian mode kthvalue sort topk "
    "_softmax _safe_softmax _log_softmax"
)
#: Any element of the input can change any element of the result.
WHOLE_TENSOR_OPS = _names("_unique _unique2 unique_dim unique_consecutive histc")
#: These work element by element, although torch may not tag them as pointwise.
_UNTAGGED_POINTWISE_OPS = COPY_OPS | _names(
    "masked_fill where floor_divide hardswish _prelu_kernel bernoulli normal poisson binomial "
    "native_dropout rrelu_with_noise _standard_gamma"
)


def name_of(operator: TorchOperator) -> str:
    """Return the operation's name, without the `_` that marks an in-place call."""
    name = operator.overloadpacket.__name__
    return name if name.endswith("__") else name.removesuffix("_")


def out_of_place(operator: TorchOperator) -> Callable[..., object]:
    """Return the form of an operation that writes to none of its arguments."""
    return getattr(getattr(torch.ops, operator.namespace), name_of(operator))


@cache
def is_pointwise(operator: TorchOperator) -> bool:
    """Whether each element of the result depends only on the matching element of each operand."""
    name = name_of(operator)
    if torch.Tag.pointwise in operator.tags or name in _UNTAGGED_POINTWISE_OPS:
        return True
    # Some overloads lack the tag that the default out-of-place overload has.
    overloads = getattr(getattr(torch.ops, operator.namespace), name, None)
    default = getattr(overloads, "default", None)
    return default is not None and torch.Tag.pointwise in default.tags


@cache
def parameters(operator: TorchOperator) -> list[torch.Argument]:
    """Return the description of each parameter in the operator's schema."""
    return parameters_of(operator)


@cache
def written_parameters(operator: TorchOperator) -> list[str]:
    """Name the parameters whose tensors the operator writes to."""
    return [
        parameter.name
        for parameter in parameters(operator)
        if parameter.alias_info and parameter.alias_info.is_write
    ]


@cache
def out_parameters(operator: TorchOperator) -> set[str]:
    """Name the parameters that only receive a result, such as `out`."""
    keyword_only = {parameter.name for parameter in parameters(operator) if parameter.kwarg_only}
    return keyword_only.intersection(written_parameters(operator))


def bind_arguments(
    operator: TorchOperator, args: Sequence[object], kwargs: Mapping[str, object]
) -> OperatorArguments:
    """Return all the arguments of a call by name, including those left at their defaults."""
    schema = parameters(operator)
    given = {parameter.name: value for parameter, value in zip(schema, args)}
    given.update(kwargs)
    return {
        parameter.name: given.get(parameter.name, parameter.default_value) for parameter in schema
    }


def call_with_named(
    operator: TorchOperator,
    arguments: OperatorArguments,
    substitute: Callable[..., object] | None = None,
) -> list[Tensor]:
    """Call an operator with arguments from `bind_arguments`, and list the tensors that it returns.

    If there is a `substitute`, it is called in place of the operator, with the same arguments.
    """
    args = []
    kwargs = {}
    for parameter in parameters(operator):
        if parameter.name not in arguments:
            continue
        if parameter.kwarg_only:
            kwargs[parameter.name] = arguments[parameter.name]
        else:
            args.append(arguments[parameter.name])
    function = substitute or operator
    return list(tensors_in(function(*args, **kwargs)))
