"""The subcommands of `tensor-course`. Typer shows each function's docstring as its help.

Each function imports what it needs when it is called, so that `--help` is quick.
"""
