"""Run code and record which element came from where."""
