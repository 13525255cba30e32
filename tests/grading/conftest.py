"""These tests grade hundreds of tiny classes, so they share the work that is the same each time."""

from copy import copy
from functools import cache

import pytest

from checks.grading import copying, folder, rarity
from checks.grading.marking import Grader


def remembered(function, key):
    """Return a version of `function` that runs only once for each value of `key(*arguments)`."""
    results = {}

    def remembering(*arguments):
        known = key(*arguments)
        if known not in results:
            results[known] = function(*arguments)
        return copy(results[known])

    return remembering


def own_exercises(course):
    files = course.file.parent.glob("exercises.py") if course.file else []
    return b"".join(path.read_bytes() for path in files)


def settings_of(grader):
    suites = [(suite.exercise.truth, suite.seed) for suite in grader.suites.values()]
    return *suites, grader.worker_options.limits, grader.worker_options.secrets is None


reference_pages = cache(rarity.reference_pages)
vocabulary = remembered(rarity.Vocabulary, lambda course: tuple(rarity._handed_out_texts(course)))
current_versions = remembered(folder.current_versions, own_exercises)
mark = remembered(Grader.mark, lambda grader, answers: (settings_of(grader), repr(answers)))
unenforced_limits = remembered(Grader.unenforced_limits, settings_of)


@pytest.fixture(autouse=True)
def shared_set_up(monkeypatch):
    monkeypatch.setattr(rarity, "reference_pages", reference_pages)
    monkeypatch.setattr(copying, "Vocabulary", vocabulary)
    monkeypatch.setattr(folder, "current_versions", current_versions)


@pytest.fixture
def shared_marking(monkeypatch):
    """Run identical files in a worker only once. This is for tests of what happens to the marks."""
    monkeypatch.setattr(Grader, "mark", mark)
    monkeypatch.setattr(Grader, "unenforced_limits", unenforced_limits)
