"""Lesson 05: slice replacement."""

NOTEBOOK = "05_slice_replacement"
