"""Lesson 02: indexing against stack."""

NOTEBOOK = "02_indexing_vs_stack"
