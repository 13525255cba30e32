"""Edits of calls: which function is called, and with which arguments."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from checks.repair import costs
from checks.repair.code import AnalyzedCode, Edit
from checks.repair.syntax import SyntaxNode, called_name, is_variable_read, receiver_of
from checks.runtime import operation_groups as groups
from checks.runtime.operations import op_names

#: Each string lists functions, attributes or values of an option that people confuse.
CONFUSABLE_GROUPS = (
    "stack cat tensor",
    "cat hstack vstack dstack",
    "view reshape",
    "repeat expand tile repeat_interleave",
    "scatter scatter_add",
    "index_copy index_add",
    "sum mean amax",
    "max min",
    "amax amin",
    "maximum minimum",
    "argmax argmin",
    "softmax log_softmax",
    "zeros ones empty",
    "zeros_like ones_like empty_like",
    "new_zeros new_ones new_empty",
    "floor ceil round trunc",
    "any all",
    "fmod remainder",
    "squeeze unsqueeze",
    "float double long half bool",
    "gather take_along_dim index_select",
    "log log1p log2 log10 exp",
    "clamp_min clamp_max",
    "median mean fmean min max sum",
    "transpose movedim",
    "values indices",
    "triu tril",
    "sort argsort",
    "abs relu",
    "split chunk",
    "float16 float32 float64 int64 int32 bool",
    "sum cumsum",
    "contiguous clone",
    "nearest bilinear bicubic",
    "constant replicate reflect",
    "none mean sum",
    "floor trunc",
    "sum amax amin",
)


def _similar_names() -> dict[str, list[str]]:
    similar: dict[str, list[str]] = {}
    for group in CONFUSABLE_GROUPS:
        names = group.split()
        for name in names:
            others = similar.setdefault(name, [])
            others += [other for other in names if other != name and other not in others]
    return similar


#: For each name, the other names of every group that it is in.
SIMILAR_NAMES = _similar_names()
#: For a keyword argument, the keyword that it is confused with.
SIMILAR_KEYWORDS = {"min": "max", "max": "min", "size": "scale_factor"}


class ForgottenOption(NamedTuple):
    """A keyword argument that people leave out."""

    #: The calls that take it, with spaces between.
    calls: str
    keyword: str
    #: Code for its value, or None to try each size and each float variable of the answer.
    value: str | None
    #: What the call does without it.
    effect: str


FORGOTTEN_OPTIONS = (
    ForgottenOption(
        "sum mean amax amin max min logsumexp any all norm",
        "keepdim",
        "True",
        "drops the dimension that it reduces",
    ),
    ForgottenOption(
        "index_put",
        "accumulate",
        "True",
        "overwrites a repeated position, since it is not told to `accumulate`",
    ),
    ForgottenOption(
        "scatter_reduce index_reduce",
        "include_self",
        "False",
        "lets the target's own values take part",
    ),
    ForgottenOption("interpolate", "mode", '"bilinear"', "resizes by its default method"),
    ForgottenOption("sort argsort", "descending", "True", "puts the smallest first"),
    ForgottenOption("pad_sequence", "batch_first", "True", "puts the batch second"),
    ForgottenOption("div", "rounding_mode", '"floor"', "does not round down"),
    ForgottenOption(
        "nonzero",
        "as_tuple",
        "True",
        "gives one tensor, where brackets want one for each dimension",
    ),
    ForgottenOption(
        "cross_entropy nll_loss", "reduction", '"none"', "reduces everything to one number"
    ),
    ForgottenOption("meshgrid", "indexing", '"ij"', "has its axes the other way round"),
    ForgottenOption("bincount", "minlength", None, "stops at the largest value that occurs"),
    ForgottenOption("one_hot", "num_classes", None, "stops at the largest value that occurs"),
    ForgottenOption("index_add", "alpha", None, "does not scale what it adds"),
    ForgottenOption("pad", "value", None, "pads with 0"),
    ForgottenOption("pad_sequence", "padding_value", None, "pads with 0"),
)
#: The calls that are tried with a `dim=` if they have none, and the dimensions that are tried.
CALLS_WITH_A_DIM_OPTION = groups.TAKE_A_DIM | op_names("roll repeat_interleave topk count_nonzero")
ADDED_DIMS = (0, 1, 2, 3, -1)
#: These functions can summarize a list of timings. An edit replaces each with `statistics.median`.
SUMMARY_FUNCTIONS = ("min", "max", "mean", "fmean", "sum")
#: The dtypes that are tried after the dtype of the main input.
COMMON_DTYPES = ("torch.int64", "torch.bool", "torch.float32")

WRONG_SETTING_MESSAGE = "{it} is the wrong setting"


def function_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Replace the name of a function or an attribute, or an option's value, with a similar one."""
    if isinstance(node, ast.Constant):
        yield from _option_value_edits(code, node)
        return
    parent = code.parents[node]
    call = parent if isinstance(parent, ast.Call) and parent.func is node else None
    if isinstance(node, ast.Attribute):
        yield from _similar_name_edits(code, node, node.attr, call)
        if call and code.is_tensor(node.value):
            yield from _in_place_edits(code, node, call)
    elif call and is_variable_read(node):
        yield from _similar_name_edits(code, node, node.id, call)


def _similar_name_edits(
    code: AnalyzedCode, node: ast.expr, name: str, call: ast.Call | None
) -> Iterator[Edit]:
    """Replace `name`, which is the last word of `node`. `call` is the call of `node`, if any."""
    prefix = code.text_of(node).removesuffix(name)
    underscore = "_" if name.endswith("_") else ""
    message = f"`{name}` is not the right one in {{it}}" if call else "{it} is not the right one"
    for other in SIMILAR_NAMES.get(name.removesuffix("_"), ()):
        new = prefix + other + underscore
        yield code.replace(node, new, "wrong_function", costs.WRONG_FUNCTION, message, call)


def _in_place_edits(code: AnalyzedCode, method: ast.Attribute, call: ast.Call) -> Iterator[Edit]:
    """Switch between a tensor's in-place method and its out-of-place method."""
    prefix = code.text_of(method).removesuffix(method.attr)
    if method.attr.endswith("_"):
        new = prefix + method.attr.removesuffix("_")
        message = "{it} writes into the tensor that it is called on"
        yield code.replace(method, new, "changed_input", costs.EXTRA_UNDERSCORE, message, call)
    elif isinstance(code.parents[call], ast.Expr | ast.Assign | ast.Return):
        new = f"{prefix}{method.attr}_"
        message = "{it} makes a new tensor, and leaves the one that it is called on as it was"
        yield code.replace(method, new, "result_discarded", costs.MISSING_UNDERSCORE, message, call)


def _option_value_edits(code: AnalyzedCode, constant: ast.Constant) -> Iterator[Edit]:
    if isinstance(constant.value, bool):
        others = [str(not constant.value)]
    else:
        others = [f'"{name}"' for name in SIMILAR_NAMES.get(str(constant.value), ())]
    parent = code.parents[constant]
    culprit = parent if isinstance(parent, ast.keyword) else constant
    cost = costs.WRONG_OPTION_VALUE
    for new in others:
        yield code.replace(constant, new, "wrong_option", cost, WRONG_SETTING_MESSAGE, culprit)


def argument_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Add, remove or change an argument of a call, or rewrite the whole call."""
    if isinstance(node, ast.Call):
        yield from _forgotten_option_edits(code, node)
        yield from _missing_dim_edits(code, node)
        yield from _missing_dtype_or_device_edits(code, node)
        yield from _extra_argument_edits(code, node)
        yield from _wrong_keyword_edits(code, node)
        yield from _rewritten_method_edits(code, node)
        yield from _rewritten_function_edits(code, node)


def _has_keyword(call: ast.Call, name: str) -> bool:
    return any(keyword.arg == name for keyword in call.keywords)


def _with_arguments(code: AnalyzedCode, call: ast.Call, arguments: str) -> str:
    """Return the text of `call` with `arguments` added at the end."""
    unclosed = code.text_of(call).removesuffix(")").rstrip().removesuffix(",")
    separator = ", " if call.args or call.keywords else ""
    return f"{unclosed}{separator}{arguments})"


def _forgotten_option_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    name = called_name(call).removesuffix("_")
    for option in FORGOTTEN_OPTIONS:
        if name in option.calls.split() and not _has_keyword(call, option.keyword):
            message = f"{{it}} {option.effect}"
            for value in _option_values(code, call, option):
                new = _with_arguments(code, call, f"{option.keyword}={value}")
                yield code.replace(call, new, "missing_option", costs.MISSING_OPTION, message)


def _option_values(code: AnalyzedCode, call: ast.Call, option: ForgottenOption) -> Iterator[str]:
    if option.value is not None:
        yield option.value
        return
    for number in [*code.sizes_at(call), *code.variables_at(call, "float")]:
        yield number
        if option.keyword == "minlength":  # Counting pairs, as in a confusion matrix, needs n * n.
            yield f"{number} * {number}"


def _missing_dim_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    name = called_name(call).removesuffix("_")
    keyword = "dims" if name == "roll" else "dim"
    if name not in CALLS_WITH_A_DIM_OPTION or _has_keyword(call, keyword):
        return
    if name == "squeeze":
        message = "{it} removes every dimension of size 1"
    else:
        message = "{it} is not told which dimension to work on"
    for dim in (*ADDED_DIMS, *code.variables_at(call, "int")):
        new = _with_arguments(code, call, f"{keyword}={dim}")
        yield code.replace(call, new, "missing_dim", costs.MISSING_DIM_OPTION, message)


def _missing_dtype_or_device_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    name = called_name(call).removesuffix("_")
    is_factory = name in groups.COMMON_FACTORIES
    makes_tensor = is_factory or name.startswith("new_") or name.endswith("_like")
    if not makes_tensor or not code.main_input:
        return
    device = f"device={code.main_input}.device"
    lacks_device = not _has_keyword(call, "device")
    if lacks_device:
        new = _with_arguments(code, call, device)
        message = "{it} is made on the CPU, wherever the data is"
        yield code.replace(call, new, "cpu_tensor", costs.MISSING_DEVICE_OPTION, message)
    if _has_keyword(call, "dtype"):
        return
    message = "{it} does not get the dtype that it needs"
    for dtype in (f"{code.main_input}.dtype", *COMMON_DTYPES):
        new = _with_arguments(code, call, f"dtype={dtype}")
        yield code.replace(call, new, "wrong_dtype", costs.MISSING_DTYPE_OPTION, message)
        if lacks_device and is_factory:
            new = _with_arguments(code, call, f"dtype={dtype}, {device}")
            cost = costs.MISSING_DTYPE_AND_DEVICE_OPTIONS
            yield code.replace(call, new, "wrong_dtype", cost, f"{message}, or the device")


def _extra_argument_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    arguments: list[SyntaxNode] = [*call.args, *call.keywords]
    arguments.sort(key=code.span)
    message = "{it}{around} does not belong there"
    for argument in arguments:
        others = ", ".join(code.text_of(other) for other in arguments if other is not argument)
        new = f"{code.text_of(call.func)}({others})"
        is_keyword = isinstance(argument, ast.keyword)
        cost = costs.EXTRA_KEYWORD_ARGUMENT if is_keyword else costs.EXTRA_POSITIONAL_ARGUMENT
        yield code.replace(call, new, "stray_argument", cost, message, culprit=argument)


def _wrong_keyword_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    """Change the name of a keyword argument, or the value of `dtype=` or `device=`."""
    for keyword in call.keywords:
        if keyword.arg in SIMILAR_KEYWORDS:
            new = f"{SIMILAR_KEYWORDS[keyword.arg]}={code.text_of(keyword.value)}"
            cost = costs.WRONG_OPTION_NAME
            yield code.replace(keyword, new, "wrong_option", cost, WRONG_SETTING_MESSAGE)
        elif keyword.arg == "dtype" and code.main_input:
            message = "{it} is not the dtype that is needed"
            cost = costs.WRONG_DTYPE_OR_DEVICE_OPTION
            for new in (f"{code.main_input}.dtype", *COMMON_DTYPES):
                yield code.replace(keyword.value, new, "wrong_dtype", cost, message, keyword)
        elif keyword.arg == "device" and code.main_input:
            new = f"{code.main_input}.device"
            message = "{it} is not the device that is needed"
            cost = costs.WRONG_DTYPE_OR_DEVICE_OPTION
            yield code.replace(keyword.value, new, "cpu_tensor", cost, message, keyword)


def _rewritten_method_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    """Replace a method call with similar code that is written in another way."""
    name = called_name(call)
    receiver = receiver_of(call)
    if receiver is None:
        return
    if name == "repeat":
        message = "{it} repeats the whole, and not each part"
        for dim, count in enumerate(call.args):
            new = f"{code.operand(receiver)}.repeat_interleave({code.text_of(count)}, {dim})"
            yield code.replace(call, new, "wrong_function", costs.REPEAT_FOR_INTERLEAVE, message)
    elif name in ("abs", "clamp") and code.is_tensor(receiver):
        message = "{it} does not turn a negative index into the position that it means"
        for size in code.sizes_at(call):
            new = f"({code.operand(receiver)} % {size})"
            yield code.replace(call, new, "unwrapped_index", costs.ABS_OR_CLAMP_FOR_MODULO, message)
    elif name in ("zero_", "fill_") and isinstance(receiver, ast.Subscript):
        value = "".join(map(code.text_of, call.args)) if call.args else "0"
        new = f"{code.text_of(receiver)} = {value}"
        message = "{it} writes into a copy"
        yield code.replace(call, new, "result_discarded", costs.FILLS_A_COPY, message)


def _rewritten_function_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    """Replace a call that has one positional argument with another function of that argument."""
    if len(call.args) != 1:
        return
    name = called_name(call)
    argument = code.text_of(call.args[0])
    if name == "zeros_like":
        new = f'torch.full_like({argument}, float("-inf"))'
        message = "the zeros of {it} are not low enough"
        yield code.replace(call, new, "wrong_start", costs.ZEROS_FOR_MINUS_INFINITY, message)
    elif name in SUMMARY_FUNCTIONS:
        new = f"statistics.median({argument})"
        message = f"`{name}` is not the right one in {{it}}"
        yield code.replace(call, new, "wrong_function", costs.NEEDS_MEDIAN, message)
