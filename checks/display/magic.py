"""`%%explain`. This is loaded with the package, so it leaves torch until a cell uses it."""

from typing import Any

from IPython.core import magic
from IPython.core.error import UsageError


def register(shell: Any) -> None:
    @magic.no_var_expand
    def explain(line: str, cell: str) -> Any:
        """Run the cell as usual, and say why its indexing failed or where it misleads."""
        from checks.display.findings import publish_findings
        from checks.pitfalls.watcher import Watcher
        from checks.runtime.snippet import Snippet

        if line.strip():
            raise UsageError("%%explain takes no arguments. Put the code on the lines below it.")
        code = shell.transform_cell(cell)
        if all(text.lstrip().startswith("#") or not text.strip() for text in code.splitlines()):
            return None
        # IPython drops a cell's leading blank lines, and they count in the line numbers.
        blank = cell[: len(cell) - len(cell.lstrip())].count("\n")
        snippet, watcher, error = Snippet(code, first_line=2 + blank), Watcher(), None
        try:
            with watcher:
                value = snippet.run_in(shell.user_ns)
            return None if snippet.ends_in_a_semicolon else value
        except Exception as caught:
            error = caught
            raise
        finally:
            if findings := watcher.findings(error):
                publish_findings(findings)

    shell.register_magic_function(explain, "cell")
