"""Run an answer and give a Verdict."""
