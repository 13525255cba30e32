"""A `LinkRule` for each family of operations. `selection.py` picks the rule for an operation."""
