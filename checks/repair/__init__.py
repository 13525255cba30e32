"""Small edits of an answer's source, for `judging/repair_search.py` to try.

The edits rely on knowledge of Python and torch, and on nothing about any one exercise. Start at
`edits.py`, which collects the edits from the other modules and orders them by `costs.py`.

To add an edit, give it a cost in `costs.py`, and yield `code.replace(...)` from the function that
looks at that kind of node. Make its message with `passes_if`, and add an answer that needs it to
`tests/judging/test_edits.py`. An edit need not be valid code: one that raises an error does not
pass. But an edit that can pass by hiding a mistake, as `position % total` can, does harm.
"""
