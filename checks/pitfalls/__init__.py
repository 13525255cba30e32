"""Run code, and recognise its errors and its silent traps."""
