"""Lesson 03: gathering from a 4D tensor."""

NOTEBOOK = "03_gather_4d"
