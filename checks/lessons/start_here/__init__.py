"""Lesson 00: start here."""

NOTEBOOK = "00_start_here"
