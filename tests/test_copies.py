"""Which answers are set side by side as matching."""

from itertools import combinations

import pytest
from disguises import padded, reformatted, renamed, reordered
from kit import COURSE, ROOT

from durable_labs.classroom.copies import find_matches
from durable_labs.classroom.people import Person, Student
from durable_labs.course import stubs

SAGA, SIGNAL = COURSE.one("205"), COURSE.one("103")


def right_answers(lab):
    folders = (lab.variants, ROOT / "benchmarks" / "plain_answers" / lab.id)
    others = [path for folder in folders for path in sorted(folder.glob("right_*.py"))]
    return [path.read_text() for path in (lab.solution, *others)]


def shown(lab, solution="", **answers):
    """Each match, as the set of those in it."""
    students = [(Student(Person(key)), source) for key, source in answers.items()]
    return [
        {it.key if it else "solution" for it in (m.work.student, m.other.student, *m.alike)}
        for m in find_matches(lab, [(None, solution), *students])
    ]


@pytest.mark.parametrize("lab", [SAGA, SIGNAL], ids=["long", "short"])
@pytest.mark.parametrize("disguise", [str, reformatted, reordered])
def test_a_renamed_copy_is_shown_and_other_answers_are_not(lab, disguise):
    solution, first, second, *_ = right_answers(lab)
    copy = disguise(renamed(first, stubs.pristine(lab)))
    assert "mine0" in copy
    assert shown(lab, solution, ann=first, bo=second, cy=copy) == [{"ann", "cy"}]


def test_an_added_line_does_not_hide_a_long_copy():
    source = COURSE.one("601").solution.read_text()
    assert shown(COURSE.one("601"), source, ann=padded(source)) == [{"ann", "solution"}]


def test_all_who_have_the_solution_are_one_match():
    solution = COURSE.one("601").solution.read_text()
    answers = dict.fromkeys("abcdef", reformatted(solution))
    assert shown(COURSE.one("601"), solution, **answers) == [{*"abcdef", "solution"}]


def test_a_short_answer_that_many_share_is_the_natural_one():
    assert shown(SIGNAL, **dict.fromkeys("abcd", SIGNAL.solution.read_text())) == []


def test_the_stub_is_no_evidence():
    stub = stubs.pristine(SAGA)
    assert shown(SAGA, ann=stub + "\nx = 1", bo=reformatted(stub) + "\nx = 1", cy=stub) == []


def test_the_shared_lines_are_marked_and_the_stubs_are_not():
    source = SIGNAL.solution.read_text()
    [match] = find_matches(SIGNAL, [(None, source), (Student(Person("ann")), reformatted(source))])
    for side, other in ((match.work, match.other), (match.other, match.work)):
        marked = "\n".join(line.text for line in side.beside(other) if line.shared)
        assert "wait_condition" in marked
        assert "execute_activity" not in marked


@pytest.mark.parametrize(
    "source",
    ["def (", "x = 1\0", "(" * 5000, "x = " + "1+" * 20_000 + "1", "x = 0x" + "f" * 9000, "'\\d'"],
    ids=["syntax", "null", "nested", "long sum", "huge number", "warning"],
)
def test_strange_files_are_passed_over_in_silence(source, recwarn):
    assert shown(SAGA, ann=source, bo=source) == []
    assert not recwarn


@pytest.mark.slow
def test_at_most_one_in_a_hundred_pairs_of_different_right_answers_is_shown():
    pairs = [(lab, *pair) for lab in COURSE.labs for pair in combinations(right_answers(lab), 2)]
    assert len(pairs) >= 100
    assert sum(bool(shown(lab, ann=a, bo=b)) for lab, a, b in pairs) <= len(pairs) / 100
