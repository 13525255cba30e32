"""Say why indexing code failed, or where it went wrong in silence."""

from collections.abc import Callable
from typing import Any

from checks.pitfalls.explanation import Explanation
from checks.pitfalls.watcher import Watcher
from checks.runtime.isolation import quietly, torch_state_kept
from checks.runtime.model_copies import copy_with_models
from checks.runtime.snippet import Snippet
from checks.runtime.tensors import shares_memory, tensors_in


def explain(code: str | Callable[..., Any], *arguments: Any, **names: Any) -> Explanation:
    """Run `code` on copies, and report its error and the traps that it fell into.

    `code` is a string that uses `names`, or a function or model to call with the other arguments.
    """
    if callable(code):
        function, arguments, names = copy_with_models((code, arguments, names))
        return _watched(lambda: function(*arguments, **names))
    if arguments:
        raise TypeError('Give a string of code its tensors by name: explain("x[0]", x=x).')
    try:
        snippet = Snippet(code)
    except SyntaxError as error:
        return Explanation(error, ())
    given = names | copy_with_models(_at_risk(names, snippet.written_names()))
    return _watched(lambda: snippet.run(given))


def _watched(run: Callable[[], Any]) -> Explanation:
    with quietly(), torch_state_kept():
        watcher = Watcher()
        try:
            with watcher:
                run()
        except Exception as error:
            return Explanation(error, watcher.findings(error))
        return Explanation(None, watcher.findings(None))


def _at_risk(names: dict[str, Any], written: set[str] | None) -> dict[str, Any]:
    """The values that must be copied. Copying the rest could cost more than the code itself."""
    if written is None:
        return names
    targets = [*tensors_in([names.get(name) for name in written])]
    return {
        name: value
        for name, value in names.items()
        if name in written or any(shares_memory(a, b) for a in tensors_in(value) for b in targets)
    }
