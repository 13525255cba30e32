"""Lesson 04: index_add and its pitfalls."""

NOTEBOOK = "04_index_add_pitfalls"
