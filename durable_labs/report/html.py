"""Self-contained pages: no script, no request, and every value escaped."""

from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from durable_labs.history.listing import show_fields, type_name
from durable_labs.history.packing import unpack
from durable_labs.history.summary import Summary
from durable_labs.model.finding import Evidence
from durable_labs.model.result import Result
from durable_labs.report.text import CHECK_MARKS, STEP_MARKS, see_the_run
from durable_labs.report.timeline import Timeline
from durable_labs.text import printable


def history_page(summaries: Sequence[Summary]) -> str:
    return render("history.html", timelines=[Timeline(summary) for summary in summaries])


def result_page(result: Result, title: str = "Durable Labs") -> str:
    """Every check and finding, with the timeline of each failing run."""
    return render("result.html", result=result, title=title)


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
        show_fields=show_fields,
        timeline_of=_timeline_of,
        type_name=type_name,
    )
    return environment


def _timeline_of(evidence: Evidence) -> Timeline:
    return Timeline(Summary(unpack(evidence), evidence.event_id))


def _finalize(value: object) -> object:
    if isinstance(value, float):
        return round(value, 4)
    return value if isinstance(value, Markup | int) else printable(str(value))
