"""Test an answer against an exercise's reference loop, and give a `Verdict`.

Start with `judge.py`. It calls `trial.py` to test the rules, `diagnosis.py` to name a mistake, and
`repair_search.py` to find the expression that causes it.
"""
