"""`explain`: run code, and recognise its errors and its silent traps.

A silent trap is a bug that gives a wrong result and raises no error.
"""
