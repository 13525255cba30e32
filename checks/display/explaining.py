"""`explaining` watches a block of any program for indexing mistakes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from checks.display.output import notebook_shell
from checks.pitfalls.explanation import Explanation
from checks.pitfalls.watcher import Watcher


@contextmanager
def explaining() -> Iterator[Explanation]:
    """Run the block as usual, and then say why its indexing failed or where it misleads.

    >>> with explaining() as explanation:
    ...     votes[ids] += 1

    The explanation is filled in when the block ends. An error in the block is raised unchanged.
    """
    explanation = Explanation(error=None, findings=())
    watcher = Watcher()
    error = None
    try:
        with watcher:
            yield explanation
    except Exception as caught:
        error = caught
        raise
    finally:
        findings = watcher.findings(error)
        # The caller already holds this object. It is frozen, so plain assignment would fail.
        vars(explanation).update(error=error, findings=findings)
        if findings and notebook_shell():
            from checks.display.findings import publish_findings

            publish_findings(findings)
        elif findings:
            print(*findings, sep="\n\n", file=sys.stderr)
