"""Small edits of an answer's source. They know Python and torch, and no exercise."""
