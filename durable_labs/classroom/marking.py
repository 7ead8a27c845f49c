"""One class run's work on each student: see what needs grading, publish."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from durable_labs import __version__
from durable_labs.classroom.adjustments import Adjustment
from durable_labs.classroom.console import log_line
from durable_labs.classroom.people import Student
from durable_labs.classroom.record import WITHHELD, Grade, Submission
from durable_labs.classroom.rules import Adjuster, Rules
from durable_labs.classroom.store import Store, read_json
from durable_labs.course import LabSpec, fingerprint
from durable_labs.course.answers import Answer
from durable_labs.errors import UsageError
from durable_labs.grading.cache import key_of
from durable_labs.grading.job import Job
from durable_labs.model.records import from_json, to_json
from durable_labs.model.result import LabResult, Result
from durable_labs.report.histories import save_histories
from durable_labs.report.html import render


class Marking:
    def __init__(
        self,
        labs: Sequence[LabSpec],
        store: Store,
        seed: int,
        confined: bool,
        rules: Rules,
        adjustments: Mapping[Student, Sequence[Adjustment]],
    ) -> None:
        self.labs, self.store, self.seed, self.confined = list(labs), store, seed, confined
        self._rules, self._adjustments = rules, adjustments
        self._maxima = {lab.id: sum(check.points for check in lab.checks) for lab in labs}
        self.max_score = sum(self._maxima.values())
        self.kit = {"version": __version__, "sha256": fingerprint.of_kit()}
        self._graders = {lab: fingerprint.of_grader(lab) for lab in labs}
        self._errors: dict[str, LabResult] = {}

    def pending(self, submission: Submission) -> dict[str, Job]:
        """The jobs that have to be run, by fingerprint."""
        jobs = self._jobs(submission)
        return {key: job for key, job in jobs if job.run and not self.store.cached(key).recall()}

    def learn(self, key: str, result: LabResult) -> None:
        """An error lasts only for this run, so that the next one tries again."""
        lab = next(lab for lab in self.labs if lab.id == result.id)
        if fingerprint.of_grader(lab) != self._graders[lab]:
            raise UsageError(f"Lab {lab.id}'s grader changed during the run. Run it again.")
        if result.status == "error":
            self._errors[key] = result
        self.store.cached(key).remember(result)

    def _result(self, key: str, job: Job) -> LabResult:
        if not job.run:
            return job.result([])
        return self.store.cached(key).recall() or self._errors[key]

    def _jobs(self, submission: Submission) -> list[tuple[str, Job]]:
        jobs = []
        for lab in (lab for lab in self.labs if submission.can_score(lab.id)):
            answer = Answer.read(self.store.feedback(submission.student.key) / lab.file_name)
            # Findings then name the file alone, whichever machine graded it.
            answer = replace(answer, path=Path(lab.file_name))
            job = Job.if_started(lab, answer, self.seed)
            jobs.append((key_of(job, self.kit["sha256"], self._graders[lab], self.confined), job))
        return jobs

    def finish(self, submission: Submission) -> tuple[Grade, Result]:
        """Publish a submission whose jobs all have results."""
        student = submission.student
        labs = [self._result(key, job) for key, job in self._jobs(submission)]
        result = Result(self.seed, labs)
        adjuster = Adjuster(self._rules, self._adjustments.get(student, ()), self._maxima)
        grade = adjuster.adjust(Grade.of(submission, result, self.max_score))
        if failed := [lab.id for lab in labs if lab.status == "error"]:
            student.notes.append(f"The kit failed on lab {', '.join(failed)}. Grade again.")
        self._publish(grade, result, self._about(submission, grade))
        return grade, result

    def _about(self, submission: Submission, grade: Grade) -> dict[str, Any]:
        who, receipt = submission.student.person, submission.receipt
        return {
            "score": grade.score,
            "max_score": grade.max_score,
            "grader_score": grade.grader_score,
            "adjustments": list(grade.adjustments),
            "comment": grade.comment,
            "student": to_json(who),
            "status": grade.status,
            "late": who.late,
            "notes": submission.student.notes.copy(),
            "kit": self.kit,
            "confined": self.confined,
            "graders": {lab.id: self._graders[lab] for lab in self.labs},
            "files": asdict(receipt)["files"] if receipt else {},
            "receipt": to_json(receipt),
            "owner_in_doubt": submission.student.in_doubt,
        }

    def _publish(self, grade: Grade, result: Result, about: dict[str, Any]) -> None:
        """The page is written last, so a page that exists agrees with the JSON."""
        store, key = self.store, grade.student.key
        folder, digest = store.feedback(key), fingerprint.combine(about, result.as_report())
        page = folder / "index.html"
        if page.exists() and read_json(store.result(key)).get("digest") == digest:
            return
        store.withdraw(key)
        title = grade.student.person.name or key
        if grade.status in WITHHELD:
            title += " (not final)"
        answers = {lab.id: Answer.read(folder / lab.file_name) for lab in self.labs}
        sources = {id: answer.source for id, answer in answers.items() if answer.data}
        hidden = {(lab.id, check.name) for lab in self.labs for check in lab.checks if check.hidden}
        feedback = partial(
            render, "feedback.html", title=title, sources=sources, hidden=hidden, **about
        )
        try:
            result = save_histories(result, folder / "histories", folder)
            text = feedback(result=result)
        except OSError:
            raise
        except Exception as error:  # One student's strange run must not stop the class.
            log_line(f"The failing runs of {key} cannot be shown: {error!r}")
            result = from_json(result.as_report(), Result)
            text = feedback(result=result)
        store.write_json(store.result(key), result.as_report() | about | {"digest": digest})
        store.write(page, text.encode())
