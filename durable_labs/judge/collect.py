"""Import each grader of a course, and print its checks as JSON. Run it as a module."""

import json
import runpy
import sys
import traceback
from contextlib import redirect_stdout
from dataclasses import astuple
from pathlib import Path

from durable_labs.course import Course, LabSpec
from durable_labs.course.own_services import allow_import
from durable_labs.judge.api.checks import checks_in


def import_grader(lab: LabSpec) -> dict[str, object]:
    """Its names. As under pytest, it can import the modules beside it."""
    sys.path.insert(0, str(lab.grader.parent))
    allow_import(lab.root)
    return runpy.run_path(str(lab.grader))


def _checks(lab: LabSpec) -> list[object] | str:
    """Each check's fields in order, or why the grader cannot be imported."""
    try:
        with redirect_stdout(sys.stderr):
            return [astuple(spec) for spec in checks_in(import_grader(lab))]
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(lab.grader)]
        where = f"{lab.grader}:{lines[-1]}" if lines else lab.grader
        return f"{where}: {type(error).__name__}: {error}"


if __name__ == "__main__":
    labs = Course(Path(sys.argv[1])).labs
    print(json.dumps({str(lab.grader.relative_to(lab.root)): _checks(lab) for lab in labs}))
