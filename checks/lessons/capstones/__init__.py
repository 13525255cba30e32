"""Lesson 08: capstones."""

NOTEBOOK = "08_capstones"
