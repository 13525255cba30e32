"""Ordinary messy files give the work that clean ones do."""

import cProfile
import pstats

import jupytext
import nbformat
import pytest
from nbconvert import PythonExporter

from checks.catalog import built_in
from checks.grading import archives
from checks.grading.downloads import find_submissions, single_submission
from checks.grading.find_answers import find_answers
from checks.grading.ledger import Ledger
from checks.grading.owners import assign_owners
from checks.grading.submitted_code import read_submission
from tests.grading.students import ROOT, as_bytes, solved_cells, worked, write, zipped

NAME = "04_index_add_pitfalls"
FILE, CLEAN, BLANK = f"{NAME}.ipynb", as_bytes(worked(NAME)), as_bytes(worked(NAME, False))


def work_in(folder, files):
    submission = single_submission(write(folder / "ann", files), "ann")
    code = read_submission(submission, folder / "scratch")
    return find_answers(code, built_in().select_lessons("04"))


def with_cells(change):
    notebook = worked(NAME)
    return notebook | {"cells": change(notebook["cells"])}


def node():
    return nbformat.from_dict(worked(NAME))


def script(coding, word):
    answers = "\n".join(solved_cells(NAME).values())
    return f"# -*- coding: {coding} -*-\n{word} = '{word}'\n{answers}".encode(coding)


MESSY = {
    "BOM": lambda: {FILE: b"\xef\xbb\xbf" + CLEAN},
    "CRLF": lambda: {FILE: CLEAN.replace(b"\n", b"\r\n").replace(b"\\n", b"\\r\\n")},
    "UTF-16": lambda: {FILE: CLEAN.decode().encode("utf-16")},
    "a copy's name": lambda: {f"{NAME} (1).ipynb": CLEAN},
    "any name": lambda: {"deep/in/Résumé.IPYNB": CLEAN},
    "an added suffix": lambda: {f"{FILE}.txt": CLEAN},
    "in a folder called solutions": lambda: {f"solutions/{FILE}": CLEAN},
    "duplicated cells": lambda: {FILE: with_cells(lambda cells: cells + cells)},
    "moved cells": lambda: {FILE: with_cells(lambda cells: cells[::-1])},
    "deleted cells": lambda: {FILE: with_cells(lambda c: [x for x in c if "-answer" in x["id"]])},
    "no metadata": lambda: {
        FILE: {"cells": [{k: c[k] for k in ("cell_type", "source")} for c in worked(NAME)["cells"]]}
    },
    "nbconvert's script": lambda: {"04.py": PythonExporter().from_notebook_node(node())[0]},
    "jupytext's script": lambda: {"04.py": jupytext.writes(node(), "py:percent")},
    "a script with `# %%` straight above each function": lambda: {
        "04.py": "".join(f"# %%\n{code}\n" for code in solved_cells(NAME).values())
    },
    "the lesson's own source": lambda: {"04.py": (ROOT / f"solutions/{NAME}.py").read_bytes()},
    "Shift-JIS": lambda: {"04.py": script("shift_jis", "表示")},
    "cp1251": lambda: {"04.py": script("cp1251", "сумма")},
    "litter": lambda: {
        FILE: CLEAN,
        f".ipynb_checkpoints/{NAME}-checkpoint.ipynb": BLANK,
        f"__MACOSX/._{FILE}": b"\0\5",
        "notes.pdf": b"%PDF",
    },
    "a zip in a zip": lambda: {"a.zip": zipped({"b.zip": zipped({f"x\\{FILE}": CLEAN})})},
    "the whole project": lambda: {
        f"notebooks/{FILE}": CLEAN,
        "Makefile": "",
        "solutions/04.py": "def segment_sum(): pass",
        "checks/exercises.py": "def segment_sum(): pass",
    },
}


@pytest.mark.parametrize("files", MESSY.values(), ids=MESSY)
def test_a_messy_file_gives_the_same_code_and_no_note(files, tmp_path):
    def code(work):
        return {each.exercise: each.versions for each in work.candidates}

    messy = work_in(tmp_path / "messy", files())
    assert code(messy) == code(work_in(tmp_path / "clean", {FILE: CLEAN}))
    assert messy.notes == []


def test_a_truncated_file_is_named_and_its_whole_cells_are_read(tmp_path):
    work = work_in(tmp_path, {FILE: CLEAN[: CLEAN.index(b"def segment_mean")]})
    assert [each.exercise for each in work.candidates] == ["segment_sum", "add_columns_"]
    assert work.fallback_outcomes["segment_mean"].state == "unreadable"
    assert f"{FILE} is truncated" in work.notes[0]


def test_the_cells_after_a_merge_conflict_are_read(tmp_path):
    work = work_in(tmp_path, {FILE: CLEAN.replace(b'"metadata"', b'<<<<<<< HEAD\n"metadata"', 1)})
    assert len(work.candidates) == 7 and "damaged" in work.notes[0]


@pytest.mark.parametrize("content", [b"", b"\0\xff" * 99, b"[]", b'{"cells": 3}', b"[" * 10**5])
def test_a_file_that_is_no_notebook_is_unreadable(content, tmp_path):
    assert work_in(tmp_path, {FILE: content}).fallback_outcomes["segment_sum"].state == "unreadable"


def test_another_lessons_damage_leaves_this_one_missing(tmp_path):
    work = work_in(tmp_path, {"03_gather_4d.ipynb": "{"})
    assert work.fallback_outcomes["segment_sum"].state == "missing"


def test_a_pdf_alone_is_named(tmp_path):
    assert "work.pdf" in work_in(tmp_path, {"work.pdf": b"%PDF"}).notes[0]


def test_a_link_is_not_followed(tmp_path):
    write(tmp_path, {"elsewhere.ipynb": CLEAN, "ann/empty.txt": ""})
    (tmp_path / "ann" / FILE).symlink_to(tmp_path / "elsewhere.ipynb")
    work = work_in(tmp_path, {})
    assert not work.candidates and "is a link" in work.notes[0]


DOWNLOADS = {
    "folders and zips": ({f"ann/{FILE}": "", "bo.zip": "", "ann.zip": ""}, {"ann": 2, "bo": 1}),
    "Canvas": (
        {f"leeann_11_901_{FILE}": "", "leeann_11_902_b-1.py": "", "ruizbo_LATE_12_903_a.pdf": ""},
        {"leeann": 2, "ruizbo": 1},
    ),
    "Moodle": (
        {
            f"Ann Lee_11_assignsubmission_file_{FILE}": "",
            f"Jose\u0301 Ruiz_12_assignsubmission_file_/{FILE}": "",
        },
        {"Ann Lee": 1, "José Ruiz": 1},
    ),
    "Canvas, without a file": ({"li_7_text.html": "", "bo_8_9_a.py": ""}, {"li": 1, "bo": 1}),
    "a stray file beside the class": (
        {"all/ann/a.py": "", "all/bo/a.py": "", "roster.csv": ""},
        {"ann": 1, "bo": 1},
    ),
    "late work beside the download": (
        {"all.zip": zipped({"li_1_5_a.py": "", "bo_2_6_a.py": ""}), "cy/a.py": ""},
        {"li": 1, "bo": 1, "cy": 1},
    ),
    "one student with a folder a lesson": ({"ann/03/a.py": "", "ann/04/a.py": ""}, {"ann": 1}),
    "Canvas, anonymous": (
        {"anon_Ab3dE_5_a.py": "", "LATE_anon_Ab3dE_6_b.py": "", "anon_12345_7_a.py": ""},
        {"anon_Ab3dE": 2, "anon_12345": 1},
    ),
    "emailed work beside the download": (
        {"leeann_1_5_a.py": "", "bo_2_6_a.py": "", "Ann Lée/b.py": "", "bo.ipynb": ""},
        {"leeann": 2, "bo": 2},
    ),
    "emailed work from one of two namesakes": (
        {"li_1_5_a.py": "", "li_2_6_a.py": "", "li/b.py": "", "li 2/b.py": ""},
        {"li (1)": 1, "li (2)": 2, "li": 1},
    ),
    "Blackboard": (
        {
            "HW_1_20261234_attempt_2026-05-18-12-24-01_a_1_2_b.py": "",
            "HW_1_20261234_attempt_2026-05-18-12-24-01.txt": "Name: Ann Lee (20261234)",
            "HW_1_20265678_attempt_2026-05-18-12-25-01_a.py": "",
        },
        {"20261234": 2, "20265678": 1},
    ),
    "Blackboard, with underscores in the usernames": (
        {
            "HW_s_li_attempt_2026-05-18-12-24-01.txt": "Name: A Li (s_li)\r\nAssignment: HW",
            "HW_s_wu_attempt_2026-05-18-12-24-01.txt": "Name: B Wu (s_wu)\r\nAssignment: HW",
        },
        {"s_li": 1, "s_wu": 1},
    ),
    "Brightspace": (
        {
            "152711-351765 - Ann Lee-Wu - May 18, 2025 1224 PM/a.py": "",
            "152711-351765 - Ann Lee-Wu - May 19, 2025 904 AM/a.py": "",
            "152712-351765 - Bo Ruiz - May 18, 2025 124 PM - my - work 2025.py": "",
            "index.html": "",
        },
        {"Ann Lee-Wu": 2, "Bo Ruiz": 1},
    ),
    "a student's zip that looks like a download": (
        {"li_1_5_a.zip": zipped({"bo_2_9_a.py": "", "cy_3_9_a.py": ""}), "bo_2_6_a.py": ""},
        {"li": 1, "bo": 1},
    ),
    "namesakes": ({"li_1_5_a.py": "", "li_2_6_a.py": ""}, {"li (1)": 1, "li (2)": 1}),
    "loose files": (
        {f"ann_{FILE}": "", "ann_03_gather_4d (1).ipynb": "", "bo.py": "", "index.html": ""},
        {"ann": 2, "bo": 1},
    ),
}


@pytest.mark.parametrize("wrapper", [None, "", "week 1/"])
@pytest.mark.parametrize("files, expected", DOWNLOADS.values(), ids=DOWNLOADS)
def test_students_are_found_in_a_folder_or_a_zip(files, expected, wrapper, tmp_path):
    if wrapper is None:
        source = write(tmp_path / "in", files)
    else:
        packed = zipped(
            {wrapper + name: each for name, each in files.items()} | {"__MACOSX/._x": ""}
        )
        source = write(tmp_path, {"in.zip": packed}) / "in.zip"
    ledger = Ledger()
    work = assign_owners(find_submissions(source, tmp_path), ledger, None)
    ledger.record_source("source", {student: (each, "code") for student, each in work.items()})
    assert {student.label: len(each.items) for student, each in work.items()} == expected


def test_a_zip_of_one_student_is_not_taken_for_a_class(tmp_path):
    write(tmp_path, {"in.zip": zipped({f"ann/{FILE}": "", "ann/helpers.py": ""})})
    assert [each.name for each in find_submissions(tmp_path / "in.zip", tmp_path)] == ["ann"]


@pytest.mark.parametrize(
    "files, said",
    [
        ({"../out.py": ""}, "leads out"),
        ({"a\\..\\..\\out.py": ""}, "leads out"),
        ({"/out.py": ""}, "leads out"),
        ({"C:/out.py": ""}, "leads out"),
        ({f"{n}.py": "" for n in range(6)}, "more than 5 entries"),
        ({"a.py": " " * 2_000_001}, "notebook of more than 2 MB"),
        ({f"{n}.py": " " * 2_000_000 for n in range(3)}, "unpack to more than 5 MB"),
    ],
)
def test_a_bad_archive_is_refused_before_anything_is_written(files, said, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_STUDENT_ENTRIES", 5)
    monkeypatch.setattr(archives, "MAX_FILE_BYTES", 2_000_000)
    write(tmp_path, {"a.zip": zipped({"first.py": "", **files})})
    with pytest.raises(archives.ArchiveError, match=said):
        archives.unpack(tmp_path / "a.zip", tmp_path / "deep/out", 5_000_000)
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


def test_one_students_bad_archive_is_a_note_and_the_whole_classes_an_error(tmp_path):
    bad = zipped({"../x.py": ""})
    work = work_in(tmp_path, {"bad.zip": bad, FILE: CLEAN})
    assert "bad.zip was refused" in work.notes[0] and len(work.candidates) == 7
    with pytest.raises(ValueError, match="leads out of it.*nothing was graded"):
        find_submissions(tmp_path / "ann/bad.zip", tmp_path)


def test_a_large_file_that_is_not_work_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_FILE_BYTES", 2_000_000)
    work = work_in(tmp_path, {"a.zip": zipped({FILE: CLEAN, "demo.mp4": bytes(3_000_000)})})
    assert len(work.candidates) == 7 and work.notes == []


def test_a_script_that_python_could_not_read_is_named_with_the_cause(tmp_path):
    work = work_in(tmp_path, {"a.py": "# résumé\ndef segment_sum(): pass".encode("cp1252")})
    assert "a.py is not UTF-8" in work.notes[0]
    assert work.fallback_outcomes["segment_sum"].state == "unreadable"


@pytest.mark.parametrize("line", ["K = K + 1", "K += 1", "T[{n}] = K", "def f{n}(): return K"])
def test_reading_a_script_takes_steps_in_proportion_to_its_length(line, tmp_path):
    def steps(count):
        body = "\n".join(line.format(n=n) for n in range(count))
        text = f"K, T = 0, {{}}\n{body}\ndef segment_sum(v, i, s): return K, T"
        with cProfile.Profile() as profile:
            work_in(tmp_path / str(count), {"a.py": text})
        return pstats.Stats(profile).total_calls

    steps(1)
    assert steps(400) < 2.2 * steps(200)
