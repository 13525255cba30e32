"""Lesson 06: gradients through indexing."""

NOTEBOOK = "06_gradients_through_indexing"
