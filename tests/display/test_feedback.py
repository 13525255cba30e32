import pytest

from checks import check, hint, raises
from checks.catalog import built_in
from checks.display import check as feedback


@pytest.fixture(autouse=True)
def no_history():
    for record in (feedback._last_verdicts, feedback._hints_given, feedback._rule_hints_given):
        record.clear()


def stub(x):
    raise NotImplementedError


def test_check_finds_the_function_by_name_or_takes_it(capsys):
    def last_column(x):
        return x[:, -1]

    assert check("last_column") is None and check(last_column) is None
    out, err = capsys.readouterr()
    assert out.count("last_column: passed.") == 2 and "Verified: shape, values" in out and not err


def test_a_wrong_answer_is_a_one_line_assertion_error_after_a_picture(capsys):
    with pytest.raises(AssertionError, match="Wrong values") as caught:
        check("last_column", lambda x: x[:, 0])
    assert caught.value._render_traceback_() == ["last_column: not yet."]
    out, err = capsys.readouterr()
    assert "expected (3,)\n  2 4 6\nyours (3,)\n  1* 3* 5*" in out
    assert "last_column(x)" in out and not err


@pytest.mark.parametrize("name", ["CHECKS_STRICT", "NBGRADER_EXECUTION"])
def test_not_started_raises_only_when_strict(name, monkeypatch, capsys):
    check("last_column", stub)
    assert "not started" in capsys.readouterr().out
    monkeypatch.setenv(name, "1")
    with pytest.raises(AssertionError, match="not started"):
        check("last_column", stub)


def test_a_misspelt_function_is_suggested():
    def last_colum(x):
        return x[:, -1]

    with pytest.raises(AssertionError, match="There is a `last_colum`"):
        check("last_column")


def test_the_learners_text_is_escaped(shown):
    def answer(x):
        print("<i>printed</i>")
        raise ValueError("<script>raised</script>")

    with pytest.raises(AssertionError):
        check("last_column", answer)
    html = shown[0]["text/html"]
    assert "&lt;script&gt;raised" in html and "&lt;i&gt;printed" in html
    assert "<script>" not in html and "<style" not in html


def test_hints_come_one_at_a_time_and_stop_at_the_last(capsys):
    hints = built_in().exercises["last_column"].hints
    for count in (1, 2, 3, 3):
        hint("last_column")
        out = capsys.readouterr().out
        assert [text for text in hints if text in out] == list(hints[:count])


def test_a_hint_is_about_the_rule_that_was_broken(capsys):
    with pytest.raises(AssertionError):
        check("last_column", lambda x: x[:, -1].detach())
    capsys.readouterr()
    hint("last_column")
    assert "takes it out of the computation graph?" in capsys.readouterr().out


def test_a_lessons_demonstration_is_not_the_learners_last_try(capsys):
    check("last_column", lambda x: x[:, -1])
    with raises(AssertionError):
        check("last_column", lambda x: x[:, 0])
    capsys.readouterr()
    hint("last_column")
    assert "Your last try" not in capsys.readouterr().out


def test_raises_shows_its_error_and_fails_without_one(capsys):
    with raises(IndexError):
        [][0]
    assert capsys.readouterr().out == "IndexError: list index out of range\n"
    with pytest.raises(AssertionError, match="without raising IndexError"), raises(IndexError):
        pass
    with pytest.raises(KeyError), raises(IndexError):
        {}[0]
