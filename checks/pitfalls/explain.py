"""Say why indexing code failed, or where it went wrong in silence."""

from typing import Any

from checks.pitfalls.explanation import Explanation
from checks.pitfalls.watcher import Watcher
from checks.running.isolation import quietly, torch_state_kept
from checks.running.snippet import Snippet
from checks.running.tensors import faithful_copy, shares_memory, tensors_in


def explain(code: str, **names: Any) -> Explanation:
    """Run `code` on copies of `names`, and report its error and the traps that it fell into."""
    try:
        snippet = Snippet(code)
    except SyntaxError as error:
        return Explanation(error, ())
    given = names | faithful_copy(_at_risk(names, snippet.written_names()))
    with quietly(), torch_state_kept():
        watcher = Watcher()
        try:
            with watcher:
                snippet.run(given)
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
