"""Lesson 01: indexing, views and copies."""
