"""Edits that add, remove or change an argument of a call."""

import ast
from collections.abc import Iterator

from checks.repair import costs
from checks.repair.code import AnalyzedCode, Edit
from checks.repair.messages import passes_if
from checks.repair.signatures import parameter_of, positional_parameters, unused_options
from checks.repair.syntax import SyntaxNode, called_name, confused_with
from checks.runtime import operation_groups as groups

#: Torch's signatures give a string option's default, but not its other values.
CONFUSABLE_STRINGS = (
    "nearest bilinear bicubic",
    "constant replicate reflect",
    "none mean sum",
    "sum mean amax amin",
    "floor trunc",
    "left right",
    "ij xy",
)
#: For a keyword argument, the keyword that it is confused with.
SIMILAR_KEYWORDS = {"min": "max", "max": "min", "size": "scale_factor"}
#: These options are tried with each size, and these with each float variable.
SIZE_OPTIONS = ("minlength", "num_classes", "output_size")
FLOAT_OPTIONS = ("alpha", "value", "padding_value")
#: These boolean options say how a result is computed or stored, and not what its values are.
IGNORED_OPTIONS = ("copy", "implicit", "inplace", "non_blocking", "out_int32", "sparse_grad")
#: The dimensions that are tried for a call that has none.
ADDED_DIMS = (0, 1, 2, 3, -1)
#: The dtypes that are tried after the dtype of the main input.
COMMON_DTYPES = ("torch.int64", "torch.bool", "torch.float32")


def argument_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Add, remove or change an argument of a call, or change the value of an option."""
    if isinstance(node, ast.Constant):
        yield from _option_value_edits(code, node)
    elif isinstance(node, ast.Call):
        yield from _missing_option_edits(code, node)
        yield from _missing_dim_edits(code, node)
        yield from _missing_dtype_or_device_edits(code, node)
        yield from _extra_argument_edits(code, node)
        yield from _wrong_keyword_edits(code, node)
        yield from _stop_for_length_edits(code, node)


def _other_values(value: object) -> list[str]:
    """Return code for each value that a boolean or a string may have been confused with."""
    if isinstance(value, bool):
        return [str(not value)]
    if isinstance(value, str):
        return [f'"{other}"' for other in confused_with(value, CONFUSABLE_STRINGS)]
    return []


def _option_value_edits(code: AnalyzedCode, constant: ast.Constant) -> Iterator[Edit]:
    parent = code.parents[constant]
    culprit = parent if isinstance(parent, ast.keyword) else constant
    message = passes_if("change {it}{around} to another value")
    for new in _other_values(constant.value):
        cost = costs.WRONG_OPTION_VALUE
        yield code.replace(constant, new, "wrong_option", cost, message, culprit)


def _has_keyword(call: ast.Call, name: str) -> bool:
    return any(keyword.arg == name for keyword in call.keywords)


def _with_arguments(code: AnalyzedCode, call: ast.Call, arguments: str) -> str:
    """Return the text of `call` with `arguments` added at the end."""
    unclosed = code.text_of(call).removesuffix(")").rstrip().removesuffix(",")
    separator = ", " if call.args or call.keywords else ""
    return f"{unclosed}{separator}{arguments})"


def _missing_option_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    for option, default in unused_options(code, call).items():
        fact = f"{{it}} uses the default value of the option `{option}`."
        message = passes_if("give that option another value", fact)
        for value in _option_values(code, call, option, default):
            new = _with_arguments(code, call, f"{option}={value}")
            yield code.replace(call, new, "missing_option", costs.MISSING_OPTION, message)


def _option_values(code: AnalyzedCode, call: ast.Call, option: str, default: object) -> list[str]:
    """Return code for each value to try for an option that the call leaves out."""
    if option in IGNORED_OPTIONS:
        return []
    if option == "rounding_mode":
        return ['"floor"']
    if option in FLOAT_OPTIONS:
        return list(code.variables_at(call, "float", "int"))
    if option in SIZE_OPTIONS:
        sizes = code.sizes_at(call)
        if option == "minlength":  # Counting pairs, as in a confusion matrix, needs n * n.
            sizes += [f"{name} * {name}" for name in code.variables_at(call, "int")]
        return sizes
    return _other_values(default)


def _missing_dim_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    name = called_name(call).removesuffix("_")
    keyword = "dims" if name == "roll" else "dim"
    unfilled = positional_parameters(code, call)[len(call.args) :]
    has_dim = _has_keyword(call, keyword) or _has_keyword(call, "axis")
    if has_dim or keyword not in unfilled or not isinstance(call.func, ast.Attribute):
        return
    fact = "With no argument, `squeeze` removes every dimension of size 1."
    change = f"pass a `{keyword}` argument to {{it}}"
    message = passes_if(change, fact if name == "squeeze" else "")
    parameters = [each for each in code.variables_at(call, "int") if each in code.parameters]
    for dim in (*ADDED_DIMS, *parameters):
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
        message = passes_if("create {it} on the device of the inputs")
        yield code.replace(call, new, "cpu_tensor", costs.MISSING_DEVICE_OPTION, message)
    if _has_keyword(call, "dtype"):
        return
    for dtype in (f"{code.main_input}.dtype", *COMMON_DTYPES):
        new = _with_arguments(code, call, f"dtype={dtype}")
        message = passes_if("create {it} with another dtype")
        yield code.replace(call, new, "wrong_dtype", costs.MISSING_DTYPE_OPTION, message)
        if lacks_device and is_factory:
            new = _with_arguments(code, call, f"dtype={dtype}, {device}")
            message = passes_if("give {it} a dtype and a device")
            cost = costs.MISSING_DTYPE_AND_DEVICE_OPTIONS
            yield code.replace(call, new, "wrong_dtype", cost, message)


def _extra_argument_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    """Remove a keyword argument, or the last positional argument if it is a plain value."""
    arguments: list[SyntaxNode] = [*call.args, *call.keywords]
    arguments.sort(key=code.span)
    removable: list[SyntaxNode] = [*call.keywords]
    removable += [last for last in call.args[-1:] if code.kind_of(last) in ("int", "float")]
    message = passes_if("remove the argument {it}{around}")
    for argument in removable:
        others = ", ".join(code.text_of(other) for other in arguments if other is not argument)
        new = f"{code.text_of(call.func)}({others})"
        yield code.replace(call, new, "stray_argument", costs.EXTRA_ARGUMENT, message, argument)


def _wrong_keyword_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    """Change a keyword argument's name, or the value of `dtype=`, `device=` or `minlength=`."""
    for keyword in call.keywords:
        value = keyword.value
        if keyword.arg in SIMILAR_KEYWORDS:
            new = f"{SIMILAR_KEYWORDS[keyword.arg]}={code.text_of(value)}"
            message = passes_if("pass the value in {it} to another parameter")
            yield code.replace(keyword, new, "wrong_option", costs.WRONG_OPTION_NAME, message)
        elif keyword.arg == "dtype" and code.main_input:
            message = passes_if("change {it} to another dtype")
            cost = costs.WRONG_DTYPE_OR_DEVICE_OPTION
            for new in (f"{code.main_input}.dtype", *COMMON_DTYPES):
                yield code.replace(value, new, "wrong_dtype", cost, message, keyword)
        elif keyword.arg == "device" and code.main_input:
            new = f"{code.main_input}.device"
            message = passes_if("change {it} to the device of the inputs")
            cost = costs.WRONG_DTYPE_OR_DEVICE_OPTION
            yield code.replace(value, new, "cpu_tensor", cost, message, keyword)
        elif keyword.arg == "minlength":
            new = f"{code.operand(value)} * {code.operand(value)}"
            message = passes_if("make {it} larger")
            yield code.replace(value, new, "missing_term", costs.MISSING_FACTOR, message, keyword)


def _stop_for_length_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    """Turn `x.narrow(dim, start, stop)` into `x.narrow(dim, start, stop - start)`."""
    if called_name(call) != "narrow" or not call.args:
        return
    if parameter_of(code, call, call.args[-1]) == "length":
        *_, start, stop = call.args
        new = f"{code.text_of(stop)} - {code.operand(start)}"
        fact = "The last argument of `narrow` is a length, and not the index to stop at."
        message = passes_if("change {it} from a stop index to a length", fact)
        yield code.replace(stop, new, "missing_term", costs.STOP_FOR_LENGTH, message)
