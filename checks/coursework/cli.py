from checks.cli import main

__all__ = ["main"]
