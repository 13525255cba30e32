import pytest

from checks.quizzing.class_list import read_class

NAMED = [("Lée, Ann", ""), ("Roy, Bo", "")]
NUMBERED = [("Lée, Ann", "11"), ("Roy, Bo", "12")]


def read(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "class.csv").write_bytes(text.encode(encoding))
    return [(each.name, each.id) for each in read_class(path)]


@pytest.mark.parametrize(
    "text, students",
    [
        ("Lée, Ann\nRoy, Bo", NAMED),
        ("\ufeff\r\n Lée,  Ann \r\n\r\nRoy, Bo\r\n,\r\n", NAMED),
        ("Ann Lée\nAnn Lée", [("Ann Lée", "")] * 2),
        ('Name\n"Lée, Ann"\n"Roy, Bo"', NAMED),
        ("Group 3, spring\n\nLée, Ann\nRoy, Bo", NAMED),
        ("Students\nName\nLée, Ann\nRoy, Bo", NAMED),
        ("Name\nLée, Ann\nRoy, Bo", NAMED),
        ("First name;Surname;Student ID\nAnn;Lée;11\nBo;Roy;12\nBo;Roy;12", NUMBERED),
        ('Group 3,\n,\nid,student_name\n11,"Lée, Ann"\n12,"Roy, Bo"', NUMBERED),
        ("Group 3\nID;Name\n11;Lée, Ann\n12;Roy, Bo", NUMBERED),
        (
            "Student,ID,Section,HW (5)\n,,,Manual Posting\n    Points Possible,,,5\n"
            '"Lée, Ann",11,A,\n"Roy, Bo",12,A,\n"Student, Test",13,A,',
            NUMBERED,
        ),
        (
            "LastName,FirstName,ID\nPoints Possible,,\nLée,Ann,11\nRoy,Bo,12\nStudent,Test,1",
            NUMBERED,
        ),
        (
            "Identifier,Full name,Status,Grade\nParticipant 5,Ann Lée,,",
            [("Ann Lée", "Participant 5")],
        ),
        (
            "ID,Vollständiger Name,Status,Bewertung\nTeilnehmer/in5,Ann Lée,,",
            [("Ann Lée", "Teilnehmer/in5")],
        ),
    ],
)
def test_a_class_is_read_as_people_save_it(tmp_path, text, students):
    assert read(tmp_path, text) == students


@pytest.mark.parametrize(
    "text, encoding, said",
    [
        ("", "utf-8", "no students"),
        ("Name,ID\n", "utf-8", "no students"),
        ("Ann", "utf-16-le", "CSV UTF-8"),
        ("a,b,c,d\n1,2,3,4", "utf-8", 'none is headed "Name"'),
        ("Nom,Numéro\nAnn Lée,11", "utf-8", 'none is headed "Name"'),
        ("x" * 500, "utf-8", "for a name"),
    ],
)
def test_what_is_no_class_is_refused(tmp_path, text, encoding, said):
    with pytest.raises(ValueError, match=said):
        read(tmp_path, text, encoding)
