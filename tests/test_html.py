"""The timeline and the grade report, as real chromium draws them."""

import re

import pytest
import showcase
from browser import ask
from kit import COURSE, answer, labs

pytestmark = pytest.mark.slow

BARS = """all('.group').flatMap(group => [...group.querySelectorAll('.bar')].map(bar =>
    ({group: group.firstElementChild.firstChild.data, text: bar.textContent, ...box(bar)})))"""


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
        foreign: all('img, script, link, [src], [onerror], [href]:not([href^="#"])').length,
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
