"""Say which library code only computes, so that a pure call may use it.

Many effects have no audit event: a logger writes to a file that is already open, `plt.plot` adds to
a figure, and `torch.save` writes from C++. So a library is assumed to have effects unless it is
listed here. A function is known by where it is defined, and not by the learner's name for it.
"""

import ast
import fnmatch
import re
from collections.abc import Callable
from types import CodeType
from typing import Any

import torch
from torch import Tensor

from checks.runner.side_effects import stop_call
from checks.runner.source import nested_code_objects

#: Patterns for the full names of the functions and classes that a pure call may use. Some of these
#: can write to a file, but only after an audit event, which stops the call.
COMPUTING = """
    torch.* numpy.* einops.* scipy.special.* checks.display.show.* checks.lessons.* checks.runtime.*
    builtins.* abc.* array.* bisect.* cmath.* collections.* contextlib.* copy.* copyreg.*
    dataclasses.* decimal.* enum.* fractions.* functools.* heapq.* io.* itertools.* json.* math.*
    numbers.* operator.* pprint.* random.* re.* statistics.* string.* textwrap.* time.* types.*
    typing.* warnings.* pathlib.* genericpath.* ntpath.* posixpath.* nt.get* posix.get* os.get*
    os._Environ* os._createenviron* sys.get*
""".split()
#: The exceptions to `COMPUTING`.
NOT_COMPUTING = [
    # These write files from C++, or start processes.
    *"torch.*.save torch.jit.* torch.onnx.* torch.export.* torch.package.* torch.compile".split(),
    *"torch.from_file torch.*profiler.* torch.distributed.* torch.multiprocessing.*".split(),
    # These change a setting of the whole process.
    *"torch.set_* torch.backends.*Module torch.*.register_* torch.library.*".split(),
    *"numpy.set_* numpy.seterr* numpy.setbufsize".split(),
    # These use NumPy's global generator directly. The others are methods of it, and get a copy.
    *"numpy.random*.seed numpy.random*.sample numpy.random*.ranf".split(),
    "numpy.random*_bit_generator",
    # These do not check their indices or strides, so a wrong one can crash the process.
    *"torch.*unsafe* torch.segment_reduce torch.sparse.*Tensor numpy.*.as_strided".split(),
]
_COMPUTING_NAME = re.compile("|".join(map(fnmatch.translate, COMPUTING)))
_NOT_COMPUTING_NAME = re.compile("|".join(map(fnmatch.translate, NOT_COMPUTING)))
#: The functions that make a sparse tensor. By default, they do not check its indices.
SPARSE_CONSTRUCTOR = re.compile(r"torch\.sparse_\w+_tensor")

#: The methods that can leave a tensor larger than its storage, and the classes that have them.
UNCHECKED_METHODS = {"set_": (Tensor,), "resize_": (torch.UntypedStorage, torch.TypedStorage)}
#: The global name under which the code of a pure call finds `checked_method`.
METHOD_CHECK_NAME = "_checked_method_"


def only_computes(full_name: str) -> bool:
    """Whether a pure call may use the library function or class with this name."""
    # The C part of a standard module has the same name with an underscore, such as `_operator`.
    name = full_name.lstrip("_")
    return bool(_COMPUTING_NAME.match(name)) and not _NOT_COMPUTING_NAME.match(name)


def with_checked_indices(constructor: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Make a constructor of sparse tensors raise an error for an out-of-bounds index."""

    def construct(*arguments: Any, **keywords: Any) -> Tensor:
        return constructor(*arguments, **{**keywords, "check_invariants": True})

    return construct


def names_unchecked_method(code: CodeType) -> bool:
    """Whether `route_unchecked_methods` could change the source of `code`. This is much faster."""
    nested = nested_code_objects(code)
    return any(not UNCHECKED_METHODS.keys().isdisjoint(each.co_names) for each in nested)


def route_unchecked_methods(tree: ast.Module) -> None:
    """Change each `owner.name` in `tree` to a call of `checked_method`, if the name needs that."""
    ast.fix_missing_locations(_MethodRouter().visit(tree))


class _MethodRouter(ast.NodeTransformer):
    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        if node.attr not in UNCHECKED_METHODS or not isinstance(node.ctx, ast.Load):
            return node
        check = ast.Name(METHOD_CHECK_NAME, ast.Load())
        return ast.copy_location(ast.Call(check, [node.value, ast.Constant(node.attr)], []), node)


def checked_method(owner: object, name: str) -> object:
    """Return an attribute of `owner`, or stop the call if it is one of `UNCHECKED_METHODS`."""
    owner_class = owner if isinstance(owner, type) else type(owner)
    if issubclass(owner_class, UNCHECKED_METHODS[name]):
        stop_call(f"uses `{owner_class.__name__}.{name}`")
    return getattr(owner, name)
