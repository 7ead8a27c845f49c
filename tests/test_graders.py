"""A grader is ordinary Python, and a slip in one is never a learner's zero."""

import shutil

import pytest
from kit import ROOT, findings, grade, labs

from durable_labs.course import Course
from durable_labs.errors import KitError

HEAD = "from durable_labs import judge\nfrom durable_labs.judge import check\n\nEASY = 2\n"


@pytest.fixture
def course(tmp_path):
    """Gives a course whose one lab, 901, has this grader."""

    def with_grader(text):
        shutil.copytree(ROOT / "tests/course/exercises", tmp_path / "exercises", dirs_exist_ok=True)
        grader = tmp_path / "graders/9_probes/test_lab901_probe.py"
        grader.parent.mkdir(parents=True, exist_ok=True)
        grader.write_text(HEAD + text)
        return Course(tmp_path)

    return with_grader


@pytest.mark.slow
def test_checks_are_declared_in_any_way_that_python_allows(course):
    it = course("""
@judge.check(task=1, points=EASY + 1)
async def test_first(lab): assert False
EARLIER = [test_first]
@check(task=1, points=EASY, needs=EARLIER)
async def test_second(lab): pass
async def body(lab): pass
test_third = check(task=2, points=4, replays=False)(body)
""")
    checks = grade(cwd=it.root)["labs"][0]["checks"]
    assert [(c["name"], c["status"], c["max_score"]) for c in checks] == [
        ("first", "failed", 3),
        ("second", "blocked", 2),
        ("third", "passed", 4),
    ]


def test_the_list_of_checks_follows_an_edit_to_a_helper(course):
    it = course("from worth import N\n@check(task=1, points=N)\nasync def test_a(lab): pass")
    for points in (1, 2):
        it.labs[0].grader.with_name("worth.py").write_text(f"N = {points}")
        assert Course(it.root).labs[0].checks[0].points == points


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("@check(task=1, points=HARD)\nasync def test_a(lab): pass", r"\.py:5: NameError"),
        ("@check(task=1, points=0.5)\nasync def test_a(lab): pass", "whole number"),
        ("@check(task=1, points=1)\nasync def a(lab): pass", "must begin with test_"),
        ("@check(task=1, points=1, needs=['a'])\nasync def test_a(lab): pass", "not a check"),
    ],
)
def test_a_check_that_is_declared_wrongly_is_named(course, text, said):
    with pytest.raises(KitError, match=said):
        _ = course(text).labs[0].checks


@pytest.mark.slow
def test_a_typo_is_an_error_and_a_result_of_the_wrong_type_is_a_failure(course):
    it = course("""
@check(task=1, points=1)
async def test_typo(lab):
    await lab.call("start_counter", lab.client)
    lab.histroies
@check(task=1, points=1)
async def test_type(lab):
    await lab.call("start_counter", lab.client, returns=list[int])
""")
    [lab] = grade(cwd=it.root)["labs"]
    assert [check["status"] for check in lab["checks"]] == ["error", "failed"]
    assert [finding["code"] for finding in findings(lab)] == ["kit-error", "garbled"]
    assert labs("grade", cwd=it.root).returncode == 3


SMS = """
from dataclasses import dataclass, field
from durable_labs.services.operation import operation

@dataclass
class Sent:
    texts: list[str] = field(default_factory=list)

@operation
def send(sent: Sent, text: str) -> int:
    sent.texts.append(text)
    return len(sent.texts)
"""
TEXTS = """
from temporalio import activity
from services import sms

@activity.defn
async def text(words: str) -> int:
    return await sms.send(words)
"""


def test_a_course_has_services_of_its_own(course):
    it = course("""
from services import sms
@check(task=1, points=3)
async def test_texts(lab):
    lab.fail(sms.send, when=lambda call: call.arguments["text"] == "never")
    assert await lab.activity("text", "hello") == 1
    assert lab.state(sms.Sent).texts == ["hello"]
""")
    (it.root / "services").mkdir()
    (it.root / "services/sms.py").write_text(SMS)
    it.one("901").exercise(it.root).write_text(TEXTS)
    assert grade("901", cwd=it.root)["score"] == 3


def test_the_list_of_checks_is_kept_while_the_graders_stay_the_same(course):
    it = course("@check(task=1, points=1)\nasync def test_first(lab): pass")
    kept = it.root / "graders/__pycache__/checks.json"
    assert it.one("901").checks
    version = kept.stat().st_mtime_ns
    assert Course(it.root).one("901").checks
    assert kept.stat().st_mtime_ns == version
