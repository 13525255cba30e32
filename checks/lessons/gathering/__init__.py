"""Lesson 03: gathering from a 4D tensor."""
