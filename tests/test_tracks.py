"""One lab of each track. `labs verify` proves them all."""

from kit import COURSE, grade

LABS = ["102", "202", "302", "405", "503", "601", "705"]


def test_a_solution_of_each_track_gets_full_marks():
    assert {lab[0] for lab in LABS} == {lab.id[0] for lab in COURSE.labs}
    result = grade(*LABS, "--from", "solutions")
    assert [lab["status"] for lab in result["labs"]] == ["passed"] * len(LABS)
