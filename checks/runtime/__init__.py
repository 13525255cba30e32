"""Helpers for running a learner's code: on copies, with a time limit, and with no side effects."""
