"""Made-up classes, packed as each site packs its download.

A class maps each student's name to their files, by path. The nth student's number is 100 + n.
"""

import csv
import io
import tarfile
import zipfile

import yaml

from durable_labs.classroom.run import Assignment, grade_class
from durable_labs.model.finding import Evidence, Finding
from durable_labs.model.result import CheckResult


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return data.getvalue()


def tarred(files, compression="gz"):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=f"w:{compression}") as archive:
        for path, content in files.items():
            member = path if isinstance(path, tarfile.TarInfo) else tarfile.TarInfo(path)
            content = content.encode() if isinstance(content, str) else content
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def _uploads(files):
    """Sites take loose files, so a student who has folders, or nothing, sends a zip."""
    return {"my work.zip": zipped(files)} if not files or any("/" in p for p in files) else files


def _folder(students):
    files = {}
    for number, (name, work) in enumerate(students.items(), 100):
        if number % 2 or not work:
            files[f"{name}.zip"] = zipped(work)
        else:
            files |= {f"{name}/{path}": content for path, content in work.items()}
    return files


def _canvas(students):
    files = {}
    for number, (name, work) in enumerate(students.items(), 100):
        for attachment, (path, content) in enumerate(_uploads(work).items(), number * 100):
            path = path.replace(".py", "-1.py") if number % 2 else path  # A resubmission.
            files[f"{name}{'_LATE' * (number % 5 == 1)}_{number}_{attachment}_{path}"] = content
    return files


def _moodle(students):
    return {
        f"{name}_{number}_assignsubmission_file{('/', '_/', '_')[number % 3]}{path}": content
        for number, (name, work) in enumerate(students.items(), 100)
        for path, content in _uploads(work).items()
    }


def _gradescope(students):
    files, metadata = {}, {}
    for number, (name, work) in enumerate(students.items(), 100):
        person = {":name": name, ":sid": str(number), ":email": f"{name}@example.edu"}
        metadata[f"submission_{number}"] = {
            ":submitters": [person],
            ":created_at": f"2027-03-0{1 + (number % 5 == 1)} 20:00:00.000000000 Z",
        }
        files |= {f"submission_{number}/{path}": content for path, content in work.items()}
    files["submission_metadata.yml"] = yaml.safe_dump(metadata)
    return {f"assignment_7_export/{path}": content for path, content in files.items()}


SITES = {"folder": _folder, "canvas": _canvas, "moodle": _moodle, "gradescope": _gradescope}


def download(folder, site, students):
    files = SITES[site](students)
    if site == "folder":
        return write_files(folder / "submissions", files)
    return write_files(folder, {f"{site}.zip": zipped(files)}) / f"{site}.zip"


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def gradebook(out):
    return {row["name"]: row for row in read_csv(out / "gradebook.csv")}


def append(path, text="# Edited.\n"):
    path.write_text(path.read_text() + text)


class Recorder:
    """Stands in for grading, to show what a run asks for. A comment in a file brings a mishap."""

    def __init__(self, folder, labs):
        self.sent, self.out, self.labs = folder / "sent", folder / "out", labs

    def run(self, files=(), seed=None, **options):
        self.jobs = []
        assignment = Assignment(write_files(self.sent, dict(files)), self.labs, **options)
        self.exit_code = grade_class(assignment, self.out, seed, self._grade, True)
        return [(job.lab.id, job.answer.source) for job in self.jobs]

    def _grade(self, submissions):
        for jobs in submissions:
            self.jobs += jobs
            yield [self._result(job) for job in jobs]

    def _result(self, job):
        if "# fault" in job.answer.source:
            return job.result([], Finding("kit-error", "The server stopped.", "Grade again."))
        if "# garbled" in job.answer.source:
            finding = Finding("odd", "It failed.", "Fix it.", evidence=Evidence("id", 1, "////"))
            return job.result([CheckResult("runs", 1, "failed", 0, 3, finding)])
        if "# edits" in job.answer.source:
            append(job.lab.grader)
        return job.result(
            [CheckResult(c.name, 1, "passed", c.points, c.points) for c in job.checks]
        )
