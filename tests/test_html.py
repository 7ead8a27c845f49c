"""The timeline and the grade report, as real chromium draws them."""

import json
import re

import pytest
import showcase
from browser import ask
from kit import COURSE, answer, labs

from durable_labs.course.variants import wrong_variants
from durable_labs.model.finding import Finding, Promise, Related
from durable_labs.model.result import CheckResult, LabResult, Result
from durable_labs.report.html import result_page

pytestmark = pytest.mark.slow

BARS = """all('.group').flatMap(group => [...group.querySelectorAll('.bar')].map(bar =>
    ({group: group.querySelector("b > span").firstChild.data,
      text: bar.firstChild.data, ...box(bar)})))"""


def timeline(folder, history, *args):
    (folder / "run.json").write_text(history)
    done = labs("history", "run.json", "--html", "run.html", *args, cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder / "run.html"


def contrast(*colours):
    def luminance(colour):
        channels = [(int(c) / 255) ** 2.2 for c in re.findall(r"\d+", colour)]
        return 0.2126 * channels[0] + 0.7152 * channels[1] + 0.0722 * channels[2] + 0.05

    return luminance(colours[0]) / luminance(colours[1])


def test_concurrent_steps_get_lanes_and_payloads_stay_text(dev_server, tmp_path):
    page = timeline(tmp_path, showcase.recorded(dev_server))
    seen = ask(
        page,
        f"""return {{bars: {BARS}, text: page.body.innerText,
        foreign: all('img, main script, link, [src], [onerror], [href]:not([href^="#"])').length,
        dangling: all('a').filter(a => !page.getElementById(a.hash.slice(1))).length}}""",
    )
    packs = [bar for bar in seen["bars"] if bar["text"].startswith("pack")]
    assert [bar["text"] for bar in packs] == ["pack", "pack ×3", "pack"]  # noqa: RUF001
    assert len({bar["top"] for bar in packs}) == 3
    assert max(bar["left"] for bar in packs) < min(bar["right"] for bar in packs)
    [child] = [bar for bar in seen["bars"] if bar["group"] == "children"]
    [timer] = [bar for bar in seen["bars"] if bar["group"] == "timers"]
    assert max(bar["right"] for bar in packs) < child["left"] < child["right"] < timer["left"]
    assert (
        "signal </pre></style><img src=x onerror=alert(1)>\"'[red]\\x1b[2J\\u202e" in seen["text"]
    )
    assert (seen["foreign"], seen["dangling"]) == (0, 0)


@pytest.mark.parametrize("dark", [False, True], ids=["light", "dark"])
def test_both_themes_are_legible_and_both_scales_work(tmp_path, dark):
    page = timeline(tmp_path, (COURSE.one("103").histories / "no_signal.json").read_text())
    seen = ask(
        page,
        f"""const fitted = {BARS}; all('.clock-scale')[0].click();
        return {{fitted, clock: {BARS}, paper: style(page.body).backgroundColor,
        inks: all('h1, .faint, .badge, .sign, .tick').map(e => style(e).color)}}""",
        dark,
    )
    ratios = [contrast(ink, seen["paper"]) for ink in seen["inks"]]
    assert all(ratio > 4.5 if dark else ratio < 1 / 4.5 for ratio in ratios)
    for scale, visible in (("fitted", True), ("clock", False)):
        widths = {bar["text"]: bar["width"] for bar in seen[scale]}
        assert (widths["add"] > 50, widths["1h"] > widths["add"]) == (visible, True)


def test_ten_thousand_events_fit_a_screen_and_every_step_can_be_reached(tmp_path):
    page = timeline(tmp_path, showcase.batches(167, 20))
    seen = ask(
        page,
        """const chart = all('.chart')[0], bars = all('.bar'), fitted = box(chart);
        const lanes = new Set(bars.map(bar => box(bar).top)).size;
        const rows = () => all('summary.line').filter(row => row.checkVisibility()).length;
        const folded = rows(); all('.fold > summary')[0].click(); all('.z64')[0].click();
        return {fitted, lanes, bars: bars.length, folded, rows: rows(), wide: chart.scrollWidth}""",
    )
    assert (seen["bars"], seen["lanes"], seen["folded"], seen["rows"]) == (3341, 21, 30, 3341)
    assert seen["fitted"]["bottom"] < 900
    assert seen["wide"] > 60 * seen["fitted"]["width"]


def test_the_grade_report_marks_each_offending_event(tmp_path):
    crash = 'print("<b>printed</b>"); raise ValueError("<i>raised</i>")\n        return await'
    answer(tmp_path, "101", ("return await", crash))
    answer(tmp_path, "102")
    answer(tmp_path, "103", ("self.value is not None", "self.value"))
    done = labs("grade", "101-104", "--from", ".", "--html", "report.html", cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    seen = ask(
        tmp_path / "report.html",
        """return {labs: all('nav .row').map(row => row.lastElementChild.innerText),
        text: page.body.textContent, marked: all('.line.marked').map(row => row.innerText),
        pointers: all('.pointer').map(box), dots: all('.dot.marked').map(box)}""",
    )
    assert seen["labs"][1:] == ["10 / 10", "0 / 10", "not started"]
    wedged, ignored = seen["marked"]
    assert "workflow task failed: ValueError: <i>raised</i>" in wedged
    assert "signal submit(0)" in ignored
    for pointer, dot in zip(seen["pointers"], seen["dots"], strict=True):
        assert dot["left"] <= pointer["left"] <= dot["left"] + 10
    for text in ("<b>printed</b>", "lab103_signal.py:", ".labs/histories/lab103-check1.json"):
        assert text in seen["text"]


def test_the_axis_runs_forwards_when_activities_overlap(tmp_path):
    history = json.loads(showcase.batches(1, 5))
    for event in history["events"]:
        # As on a real server, a start has its true time but is recorded just before its end.
        if "activityTaskStartedEventAttributes" in event:
            event["eventTime"] = history["events"][5]["eventTime"]
    ticks = ask(
        timeline(tmp_path, json.dumps(history)),
        """return all('.axis .tick').filter(e => style(e).visibility == 'visible')
            .map(e => [box(e).left, e.textContent])""",
    )
    times = [int(label.rstrip("ms")) for _, label in sorted(ticks)]
    assert len(times) > 4
    assert times == sorted(set(times))


def test_many_lanes_have_labels_and_can_be_searched_and_skipped_on_a_phone(tmp_path):
    seen = ask(
        timeline(tmp_path, showcase.batches(1, 120), "--mark", "100"),
        """const within = (a, b) => a.top >= b.top && a.bottom <= b.bottom && a.left < b.right;
        const chart = all('.chart')[0], [skip] = all('.skip');
        const labelled = all('.bar').filter(e => box(e).height > 18 && style(e).fontSize == '12px');
        const marked = [within(box(all('.bar.marked')[0]), box(chart)),
            within(box(all('.line.marked')[0]), {top: 0, bottom: 901, right: 390})];
        skip.focus(); skip.click();
        const skipped = [skip.nextElementSibling == chart, page.activeElement.className];
        search('SCHEDULED_EVENT_ID: 61 send 240');
        const found = all('summary.line').filter(e => e.checkVisibility()).map(e => e.id);
        const lit = all('.bar:not(.unmatched)').map(e => e.hash);
        all('.thin-lanes')[0].click();
        return {labelled: labelled.length, marked, skipped, found, lit,
            thin: chart.scrollHeight, width: page.documentElement.scrollWidth}""",
        width=390,
    )
    assert (seen["labelled"], seen["marked"]) == (121, [True, True])
    assert seen["skipped"] == [True, "steps"]
    assert (seen["found"], seen["lit"]) == (["run1-61"], ["#run1-61"])
    assert seen["thin"] < 400
    assert seen["width"] <= 390


def test_values_are_whole_and_stack_traces_keep_their_lines(tmp_path):
    value, stack = "x" * 9000 + "end", '  File "a.py", line 3, in send\n    raise Boom("<b>")'
    history = json.loads(showcase.batches(1, 1))
    history["events"][-2]["activityTaskStartedEventAttributes"] |= {
        "identity": value,
        "lastFailure": {"message": "outer", "cause": {"message": "inner", "stackTrace": stack}},
    }
    text = ask(
        timeline(tmp_path, json.dumps(history)),
        "all('details').forEach(e => e.open = true); return page.body.innerText",
    )
    assert value in text
    assert f"inner\n{stack}" in text
    assert text.count("a.py") == 1


def test_a_finding_about_a_service_call_marks_its_activity_and_shows_the_code(tmp_path):
    lab = COURSE.one("205")
    [wrong] = [it for it in wrong_variants(lab) if it.name == "charges-the-wrong-amount"]
    (tmp_path / lab.file_name).write_text(wrong.answer.source)
    done = labs("grade", "205", "--from", ".", "--html", "report.html", cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    seen = ask(
        tmp_path / "report.html",
        """return {marked: all('.line.marked').map(e => e.innerText), text: page.body.innerText,
        blamed: all('.code .blamed').map(e => e.textContent), code: all('.code')[0].innerText,
        width: page.documentElement.scrollWidth}""",
        width=390,
    )
    [marked], [blamed] = seen["marked"], seen["blamed"]
    assert "activity charge_card" in marked
    assert "payments.charge" in blamed
    assert "async def charge_card" in seen["code"]
    assert "A blocked check needs an earlier one to pass" in seen["text"]
    assert seen["width"] <= 390


def test_a_finding_shows_its_related_lines_and_its_promise(tmp_path):
    source = "\n".join(f"line{n} = '<i>'" for n in range(1, 31))
    related, promise = (Related("a.py", 20, "It is set here."),), Promise(2, "It pays once.")
    finding = Finding("odd", "No.", "Mend it.", "a.py", 2, "line2 = '<i>'", None, related, promise)
    lab = LabResult("101", "A", "a.py", "failed", [CheckResult("runs", 1, "failed", 0, 1, finding)])
    page = tmp_path / "report.html"
    page.write_text(result_page(Result(0, [lab]), sources={"101": source}), "utf-8")
    numbers, lit, text = ask(
        page,
        """return [all('.code > div').map(e => Number(e.dataset.line)),
        all('.lit').map(e => e.textContent), page.body.innerText]""",
    )
    assert numbers == [1, 2, 3, 4, 5, 6, 19, 20, 21]
    assert lit == ["line2 = '<i>'", "line20 = '<i>'"]
    assert "Line 20: It is set here." in text
    assert "Promise 2: It pays once." in text
