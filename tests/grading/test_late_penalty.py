"""The instructor's policy on late work."""

import pytest

from checks.assignment import read_assignment


def assignment(folder, more=""):
    path = folder / "assignment.toml"
    path.write_text(f'title = "Homework 2"\n{more}\n[points]\nlast_column = 4\nchannel = 6\n')
    return path


@pytest.mark.parametrize(("line", "share"), [("", 0), ("late_penalty = 0.25", 0.25)])
def test_the_penalty_is_read(line, share, tmp_path):
    assert read_assignment(assignment(tmp_path, line)).late_penalty == share


@pytest.mark.parametrize("value", ["25", "-0.1", '"25%"', "true", "nan"])
def test_a_penalty_that_is_not_a_share_is_refused(value, tmp_path):
    with pytest.raises(ValueError, match="`late_penalty`: .* is not a share from 0 to 1"):
        read_assignment(assignment(tmp_path, f"late_penalty = {value}"))
