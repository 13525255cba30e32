"""Say why indexing code raised an error, or where it gave a wrong result without one."""

from collections.abc import Callable
from typing import Any

from checks.pitfalls.explanation import Explanation
from checks.pitfalls.watcher import Watcher
from checks.runtime.isolation import capture_output, preserve_torch_state
from checks.runtime.model_copies import copy_with_models
from checks.runtime.snippet import Snippet
from checks.runtime.tensors import shares_memory, tensors_in


def explain(code: str | Callable[..., Any], *arguments: Any, **names: Any) -> Explanation:
    """Run `code` on copies, and report its error and the traps that it fell into.

    `code` is a string that uses `names`, or a function or model to call with the other arguments.
    """
    if callable(code):
        function, arguments, names = copy_with_models((code, arguments, names))
        return _run_watched(lambda: function(*arguments, **names))
    if arguments:
        raise TypeError('Give a string of code its tensors by name: explain("x[0]", x=x).')
    try:
        snippet = Snippet(code)
    except SyntaxError as error:
        return Explanation(error, ())
    given = names | copy_with_models(_values_to_copy(names, snippet.written_names()))
    return _run_watched(lambda: snippet.run(given))


def _run_watched(run: Callable[[], object]) -> Explanation:
    with capture_output(), preserve_torch_state():
        watcher = Watcher()
        try:
            with watcher:
                run()
        except Exception as error:
            return Explanation(error, watcher.findings(error))
        return Explanation(None, watcher.findings(None))


def _values_to_copy(names: dict[str, Any], written: set[str] | None) -> dict[str, Any]:
    """The values that the code could change. Copying the rest could cost more than the code does.

    `written` has the names that the code writes to, or is None if those cannot be known.
    """
    if written is None:
        return names
    targets = [*tensors_in([names.get(name) for name in written])]

    def overlaps_a_target(value: object) -> bool:
        return any(shares_memory(each, target) for each in tensors_in(value) for target in targets)

    return {
        name: value for name, value in names.items() if name in written or overlaps_a_target(value)
    }
