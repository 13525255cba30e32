"""Answers that are only measured. Whoever tunes the checker to them must replace them."""
