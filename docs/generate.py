"""Rewrites the tables of findings in troubleshooting.md. Run it as `python docs/generate.py`."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from durable_labs.course.catalog import Course
from durable_labs.course.findings import declared_codes
from durable_labs.model.causes import causes

DOCS = Path(__file__).resolve().parent
PAGE = DOCS / "troubleshooting.md"
MARK = "<!-- docs/generate.py writes the rest of this page. -->\n"
COURSE = Course(DOCS.parent)


def lab_findings() -> Iterator[tuple[str, str, str]]:
    """The code, labs and fix of each finding that the course declares."""
    labs: defaultdict[str, set[str]] = defaultdict(set)
    for lab in COURSE.labs:
        for variant in tomllib.loads((lab.variants / "wrong.toml").read_text("utf-8")).values():
            labs[variant["finding"]].add(lab.id)
    for code, fix in sorted(declared_codes(COURSE.root).items()):
        yield code, ", ".join(sorted(labs[code])), fix


def row(code: str, *cells: str) -> str:
    return "| " + " | ".join(text.replace("|", r"\|") for text in (f"`{code}`", *cells)) + " |"


def page() -> str:
    lines = [
        PAGE.read_text("utf-8").partition(MARK)[0] + MARK,
        "## Findings in any lab\n",
        "| Code | Why | Try |\n|---|---|---|",
        *(row(code, cause["why"], cause["fix"]) for code, cause in sorted(causes().items())),
        "\n## Other findings\n",
        "The cause of these depends on the lab's contract, and the finding's message gives it.\n",
        "| Code | Mainly in labs | Try |\n|---|---|---|",
        *(row(*finding) for finding in lab_findings()),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
