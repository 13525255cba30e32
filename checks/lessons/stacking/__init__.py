"""Lesson 02: indexing against stack."""
