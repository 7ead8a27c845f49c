"""The class page and the feedback pages, as real chromium draws them."""

import random
from dataclasses import replace

import pytest
from browser import ask
from classes import Recorder
from disguises import reformatted
from kit import COURSE

from durable_labs.classroom.marking import Marking
from durable_labs.classroom.overview import Overview
from durable_labs.classroom.people import Person, Student
from durable_labs.classroom.record import Grade
from durable_labs.classroom.rules import Rules
from durable_labs.classroom.store import Store
from durable_labs.model.finding import Finding
from durable_labs.model.result import CheckResult, LabResult, Result
from durable_labs.report.html import render

pytestmark = pytest.mark.slow

LAB = COURSE.one("101")
MARKUP = '"><img src=x onerror=alert(1)></script>'
TABLE = """const names = () => all('tbody tr:not([hidden]) .name').map(e => e.textContent);
    const sort = text => all('th button').find(e => e.textContent == text).click();"""


def outcome(name, *statuses, lab=LAB):
    """A grade and its result, with these statuses for the first checks and the rest blocked."""
    finding = Finding("wrong-result", "It gave 1.", f"Give 2. {MARKUP}")
    checks = []
    for spec, status in zip(lab.checks, [*statuses, *["blocked"] * 20], strict=False):
        score, why = (spec.points, None) if status == "passed" else (0, finding)
        why = why if status == "failed" else None
        checks.append(CheckResult(spec.name, spec.task, status, score, spec.points, why))
    result = Result(0, [LabResult(lab.id, lab.title, lab.file_name, "failed", checks)])
    labs = {lab.id: (result.score, result.max_score)}
    student = Student(Person(f"key{len(name)}{ord(name[0])}", name))
    return Grade(student, "graded", result.max_score, labs, result.score, result.score), result


def class_page(folder, outcomes):
    overview, marking = Overview(), Marking([LAB], Store(folder), 0, True, Rules(), {})
    for grade, result in outcomes:
        overview.add(grade, result)
    text = overview.page(marking.max_score, title="Week 1", run=marking, strays=[])
    (folder / "index.html").write_text(text, "utf-8")
    return folder / "index.html"


def test_attention_comes_first_and_students_sort_and_are_found_on_a_phone(tmp_path):
    def changed(pair, **changes):
        return replace(pair[0], **changes), pair[1]

    full = ["passed"] * len(LAB.checks)
    sent_nothing = outcome("Łucja")[0], Result(0, [])
    outcomes = [
        outcome("Zoe", *full),
        outcome("Émile", "failed"),
        outcome("Ørjan", "passed", "failed"),
        outcome(MARKUP * 3, "passed", "failed"),
        changed(outcome("adam", *full), score=8.5, adjustments=("1 day late.",), comment=MARKUP),
        changed(outcome("Fay", *full), status="excused", score=None),
        changed(sent_nothing, status="missing"),
    ]
    seen = ask(
        class_page(tmp_path, outcomes),
        TABLE
        + """const first = names(), adam = all('#students tbody tr')[1].innerText;
        sort('Score'); const up = names(); sort('Score'); const down = names();
        const found = ['emile', 'ØRJ', 'lucja'].flatMap(text => (search(text), names()));
        return {first, up, down, found, adam, width: page.documentElement.scrollWidth,
            top: all('section')[0].innerText, worst: all('#most-failed')[0].innerText,
            images: all('img').length}""",
        width=390,
    )
    odd = MARKUP * 3
    assert seen["first"] == [odd, "adam", "Émile", "Fay", "Łucja", "Ørjan", "Zoe"]
    assert seen["up"] == ["Émile", "Łucja", odd, "Ørjan", "adam", "Zoe", "Fay"]
    assert seen["down"] == ["Zoe", "adam", odd, "Ørjan", "Émile", "Łucja", "Fay"]
    assert seen["found"] == ["Émile", "Ørjan", "Łucja"]
    assert seen["adam"].split("\t")[1:3] == ["8.5", "10"]
    listed = [name for name in seen["first"] if name in seen["top"]]
    assert listed == [odd, "Émile", "Łucja", "Ørjan"]
    assert seen["worst"] == (
        f"Most failed: {LAB.checks[1].name}, in lab 101. "
        "2 of 6 failed it, and it was blocked for 1 more."
    )
    assert (seen["width"] <= 390, seen["images"]) == (True, 0)


def test_two_thousand_students_are_sorted(tmp_path):
    chance = random.Random(0)
    outcomes = [outcome(f"S {n:04}", *["passed"] * chance.randrange(5)) for n in range(2000)]
    seen = ask(
        class_page(tmp_path, outcomes),
        TABLE
        + """sort('Score');
        return {scores: all('#students tbody b').map(e => Number(e.textContent))}""",
    )
    assert seen["scores"] == sorted(grade.score for grade, _ in outcomes)


def test_a_copy_is_shown_to_the_instructor_alone_and_changes_no_mark(tmp_path):
    lab = COURSE.one("205")
    source = (lab.variants / "right_table.py").read_text() + f"\nNOTE = {MARKUP!r}\n"
    term = Recorder(tmp_path, [lab])
    term.run({f"ann/{lab.file_name}": source, f"zed/{lab.file_name}": reformatted(source)})
    seen = ask(
        term.out / "index.html",
        """const [match] = all('.match'); match.open = true;
        return {text: match.innerText, sides: all('.sides .code').map(box),
            images: all('img').length,
            scores: all('#students tbody b').map(e => e.textContent),
            links: all('a:not([href^="#"])').map(e => e.getAttribute('href'))}""",
    )
    left, right = seen["sides"]
    assert (left["top"], left["right"] < right["left"]) == (right["top"], True)
    assert seen["text"].startswith("Lab 205: zed, 100% like ann")
    assert (seen["text"].count(MARKUP), seen["images"]) == (2, 0)
    assert seen["scores"] == [str(sum(check.points for check in lab.checks))] * 2
    assert all((term.out / link).is_file() for link in seen["links"])

    feedback = term.out / "feedback" / "ann" / "index.html"
    links = ask(feedback, "return all('a').filter(e => e.checkVisibility()).map(e => e.href)")
    assert links == [(term.out / "index.html").as_uri(), feedback.with_name(lab.file_name).as_uri()]
    assert "zed" not in feedback.read_text()


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (
            {"score": 8.5, "adjustments": ["1 day late."], "comment": MARKUP},
            ["Ann: 8.5 / 10 points", "The checks below gave 10 / 10.", "1 day late.", MARKUP],
        ),
        ({"status": "excused", "score": None}, ["You are excused"]),
        ({"hidden": {("101", LAB.checks[0].name)}}, ["task 1 hidden check"]),
    ],
    ids=["adjusted", "excused", "hidden"],
)
def test_feedback_gives_the_mark_beside_the_graders_score(tmp_path, changes, said):
    _, result = outcome("Ann", *["passed"] * len(LAB.checks))
    about = {"status": "graded", "score": 10, "max_score": 10, "grader_score": 10, "late": False}
    about |= {"adjustments": [], "comment": "", "notes": [], "files": {}, "sources": {}}
    about["hidden"] = set()
    page = tmp_path / "ann.html"
    page.write_text(render("feedback.html", result=result, title="Ann", **about | changes), "utf-8")
    text = ask(page, "return page.body.innerText")
    assert [words for words in said if words not in text] == []
    assert not any(words in text for words in ("settled", "The class"))
