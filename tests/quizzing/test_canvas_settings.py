"""The settings of `canvas.zip`, which Canvas reads from `assessment_meta.xml`."""

import xml.etree.ElementTree as ET
from zipfile import ZipFile

import pytest

from tests.commands import run

QUESTIONS = 7
VERSIONS = 4


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """Return the XML of the quiz's questions, and that of its settings."""
    out = tmp_path_factory.mktemp("canvas") / "quiz"
    assert run("quiz", "--out", out, "--questions", QUESTIONS, "--versions", VERSIONS)[0] == 0
    with ZipFile(out / "canvas.zip") as archive:
        files = ET.fromstring(archive.read("imsmanifest.xml")).findall(".//{*}file")
        return [ET.fromstring(archive.read(file.get("href"))) for file in files]


def test_the_quiz_and_its_gradebook_column_are_worth_what_one_student_can_earn(package):
    questions, settings = package
    assert [each.text for each in questions.findall(".//{*}points_per_item")] == ["1"] * QUESTIONS
    totals = [float(each.text) for each in settings.findall(".//{*}points_possible")]
    assert totals == [QUESTIONS, QUESTIONS]


def test_a_student_can_see_the_explanation_of_each_wrong_option(package):
    questions, settings = package
    assert settings.findtext("{*}hide_results") == ""
    assert settings.findtext("{*}one_time_results") == "false"
    items = questions.findall(".//{*}item")
    assert len(items) == QUESTIONS * VERSIONS
    for item in items:
        explanations = [each.text for each in item.findall("{*}itemfeedback//{*}mattext")]
        assert all(explanations)
        assert len(explanations) == len(item.findall(".//{*}response_label")) - 1
