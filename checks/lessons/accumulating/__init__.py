"""Lesson 04: index_add and its pitfalls."""
