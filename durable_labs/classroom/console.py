"""Progress and warnings, which can quote a student's text."""

import sys

from durable_labs.text import printable


def log_line(line: str) -> None:
    """One line that can command neither a terminal nor a CI runner. Begin it with our own words."""
    line = printable(line).replace("\n", r"\n").replace("##", "# #")
    print(line, file=sys.stderr, flush=True)
