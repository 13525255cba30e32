"""The pytest plugin that adds `pytest --explain`.

Once the course is installed, pytest loads this module in every project. Such a project may have its
own package called `checks`, so this module is outside ours, and imports it only for `--explain`.
"""

from collections.abc import Generator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from checks.pitfalls.explanation import Finding
    from checks.pitfalls.settings import ExplainSettings

#: The findings from the phase of a test that has just run: its setup, its call or its teardown.
PHASE_FINDINGS = pytest.StashKey[list["Finding"]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("tensor-course").addoption(
        "--explain",
        action="store_true",
        help="explain PyTorch indexing errors, and report indexing that probably gives a wrong "
        "result without an error. The findings are printed after the tests.",
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("explain"):
        from checks.pitfalls.settings import project_settings

        try:
            settings = project_settings(config.rootpath)
        except ValueError as error:
            raise pytest.UsageError(str(error)) from None
        config.pluginmanager.register(ExplainPlugin(settings))


class ExplainPlugin:
    """Watches every test, and prints all the findings at the end of the run.

    Findings are attached to the test reports as plain data, so that xdist's workers can send them.
    """

    def __init__(self, settings: "ExplainSettings") -> None:
        self.settings = settings
        #: The fields of each finding, by its rule, file and line.
        self.findings: dict[tuple[str, str, int], dict[str, Any]] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        from checks.pitfalls.watcher import Watcher

        watcher = Watcher(self.settings)
        error = None
        try:
            with watcher:
                return (yield)
        except Exception as caught:
            error = caught
            raise
        finally:
            item.stash[PHASE_FINDINGS] = list(watcher.findings(error))

    # Fixtures are watched in the same way as the test itself.
    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        findings = item.stash.get(PHASE_FINDINGS, [])
        item.stash[PHASE_FINDINGS] = []
        # pytest serializes whatever is in a report's `__dict__`.
        vars(report)["explained"] = [asdict(finding) for finding in findings]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for fields in getattr(report, "explained", ()):
            key = (fields["rule"], fields["file"], fields["line"])
            if key in self.findings:
                self.findings[key]["count"] += fields["count"]
            else:
                self.findings[key] = dict(fields)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        from checks.pitfalls.explanation import Finding

        terminalreporter.section("explain")
        paragraphs = [str(Finding(**fields)) for fields in self.findings.values()]
        terminalreporter.line("\n\n".join(paragraphs) or "Nothing to report.")
