"""Self-contained pages: no request, every value escaped, and no script but the page's own."""

import hashlib
from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from durable_labs.history.listing import type_name
from durable_labs.history.packing import unpack
from durable_labs.history.summary import Summary
from durable_labs.model.finding import Evidence
from durable_labs.model.result import Result
from durable_labs.report.event_details import details_of
from durable_labs.report.excerpt import excerpt
from durable_labs.report.text import CHECK_MARKS, STEP_MARKS, see_the_run
from durable_labs.report.timeline import Timeline
from durable_labs.text import printable


class Script(NamedTuple):
    code: Markup
    sha256: str
    """By which the page's policy allows this script and no other."""


def history_page(summaries: Sequence[Summary]) -> str:
    return render("history.html", timelines=[Timeline(summary) for summary in summaries])


def result_page(
    result: Result, title: str = "Durable Labs", sources: Mapping[str, str] | None = None
) -> str:
    """Every check and finding, with the timeline of each failing run.

    `sources` has the graded code by lab, to show around each finding.
    """
    return render("result.html", result=result, title=title, sources=sources or {}, hidden=())


def render(template: str, **values: object) -> str:
    """One of the pages in templates/, which extend page.html."""
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        check_marks=CHECK_MARKS,
        step_marks=STEP_MARKS,
        see_the_run=see_the_run,
        details_of=details_of,
        excerpt=excerpt,
        load_script=_load_script,
        timeline_of=_timeline_of,
        type_name=type_name,
    )
    return environment


@cache
def _load_script(name: str) -> Script:
    code = (files(__package__) / "templates" / name).read_text("utf-8")
    return Script(Markup(code), b64encode(hashlib.sha256(code.encode()).digest()).decode())


def _timeline_of(evidence: Evidence) -> Timeline:
    return Timeline(Summary(unpack(evidence), evidence.event_id))


def _finalize(value: object) -> object:
    if isinstance(value, float):
        return round(value, 4)
    return value if isinstance(value, Markup | int) else printable(str(value))
