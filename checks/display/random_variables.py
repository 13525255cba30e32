"""Find the notebook variables that an answer uses, and that were made from random numbers.

Such a variable gets other values when the notebook is run again, as it is by the grader. The cells
that have been run show where each variable came from.
"""

import ast
import inspect
import warnings
from collections.abc import Iterable, Mapping
from functools import lru_cache
from types import FunctionType, ModuleType

from torch import Tensor

from checks.display.statements import parse_cell
from checks.judging.exercise import Function
from checks.runner.source import followed_functions, values_used_by
from checks.runtime.bindings import Statement
from checks.runtime.formatting import join_with_and
from checks.runtime.parsing import parse_module

#: The functions and methods that draw from torch's global generator.
TORCH_DRAWS = {
    *("rand", "randn", "randint", "randperm", "rand_like", "randn_like", "randint_like"),
    *("bernoulli", "multinomial", "normal", "poisson"),
    *("bernoulli_", "exponential_", "normal_", "random_", "uniform_"),
}
#: These make a generator of their own. Its numbers are fixed if it is given a seed.
GENERATOR_MAKERS = {"default_rng", "Random", "RandomState"}


def random_variable_warning(
    answer: Function, cells: Iterable[str], namespace: Mapping[str, object]
) -> str:
    """Return a warning if `answer` uses a random variable, or else "". `cells` have been run."""
    used = _variables_used_by(answer, namespace)
    names = sorted(used & _random_names(cells, namespace)) if used else []
    if not names:
        return ""
    listed = join_with_and([f"`{name}`" for name in names])
    return (
        f"Your answer uses {listed}, which your notebook made from random numbers. The grader runs "
        "your notebook again and may get other numbers, so your mark can differ from this result. "
        "Use fixed values, or make the random numbers inside your function."
    )


def _variables_used_by(answer: Function, namespace: Mapping[str, object]) -> set[str]:
    """Name the variables that hold data, and that the answer or one of its helpers reads."""
    names = set()
    for followed in followed_functions(answer):
        function = inspect.unwrap(followed)
        values = values_used_by(function)
        for name, value in values.items():
            is_data = not isinstance(value, FunctionType | ModuleType | type)
            if is_data and namespace.get(name) is value:
                names.add(name)
        # A default argument or a closure may hold a variable's tensor under another name.
        for value in [*values.values(), *(function.__defaults__ or ())]:
            if isinstance(value, Tensor):
                names.update(name for name, known in namespace.items() if known is value)
    return {name for name in names if not name.startswith("_")}


def _random_names(cells: Iterable[str], namespace: Mapping[str, object]) -> set[str]:
    """Follow the cells in order. Return the variables and functions that now give random values."""
    random_names: set[str] = set()
    for cell in cells:
        # A seed in an earlier cell is not enough, since this cell may have been run twice.
        seeded: set[str] = set()
        for statement in parse_cell(cell):
            draws = _draws_without_seed(statement, seeded, namespace)
            if draws or random_names & (statement.reads | statement.reads_later):
                changed = statement.binds | statement.alters
                random_names.update(
                    name for name in changed if not isinstance(namespace.get(name), ModuleType)
                )
            elif statement.always_binds:
                random_names -= statement.binds
    return random_names


def _draws_without_seed(
    statement: Statement, seeded: set[str], namespace: Mapping[str, object]
) -> bool:
    """Whether a statement draws from a library that is not in `seeded`. Add those that it seeds."""
    if statement.syntax_error:
        return False
    draws = False
    for call in _calls_in(statement.code):
        name = call.func.attr if isinstance(call.func, ast.Attribute) else ast.unparse(call.func)
        library = _random_library(_resolve(call.func, namespace))
        has_arguments = bool(call.args or call.keywords)
        if name in GENERATOR_MAKERS:
            draws |= not has_arguments
        elif name in ("seed", "manual_seed") and has_arguments:
            seeded.add(library or "torch")
        elif library:
            draws |= library not in seeded
        elif name in TORCH_DRAWS and not _has_own_generator(call, namespace):
            draws |= "torch" not in seeded
    return draws


# Every check looks at all the cells that have been run.
@lru_cache(maxsize=2048)
def _calls_in(code: str) -> list[ast.Call]:
    with warnings.catch_warnings(action="ignore"):
        tree = parse_module(code)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return sorted(calls, key=lambda call: (call.lineno, call.col_offset))


def _resolve(node: ast.expr, namespace: Mapping[str, object]) -> object:
    """Return the value of a name such as `np.random.rand`, or None. No code is run."""
    match node:
        case ast.Name(name):
            return namespace.get(name)
        case ast.Attribute(owner, name):
            module = _resolve(owner, namespace)
            return vars(module).get(name) if isinstance(module, ModuleType) else None
    return None


def _random_library(function: object) -> str:
    """Return "numpy" or "random" for a function of that library's global generator, or else ""."""
    if not inspect.isroutine(function):
        return ""
    module = (
        getattr(function, "__module__", "") or type(getattr(function, "__self__", None)).__module__
    )
    if module.startswith("numpy.random"):
        return "numpy"
    return "random" if module == "random" else ""


def _has_own_generator(call: ast.Call, namespace: Mapping[str, object]) -> bool:
    """Whether the call is like `torch.rand(3, generator=g)`, or like NumPy's `rng.normal()`."""
    owner = _resolve(call.func.value, namespace) if isinstance(call.func, ast.Attribute) else None
    is_numpy_generator = type(owner).__module__.startswith("numpy.random")
    return is_numpy_generator or any(keyword.arg == "generator" for keyword in call.keywords)
