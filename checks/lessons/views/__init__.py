"""Lesson 01: indexing, views and copies."""

NOTEBOOK = "01_indexing_views_and_copies"
