"""Small edits of an answer's source, for `judging/repair_search.py` to try.

The edits rely on knowledge of Python and torch, and on nothing about any one exercise. Start at
`edits.py`, which collects the edits from the other modules and orders them by `costs.py`.
"""
