"""Lesson 05: slice replacement."""
