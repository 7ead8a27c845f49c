"""Jobs and results as compressed JSON, small enough for a Temporal payload."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from durable_labs.course import Course
from durable_labs.course.answers import Answer
from durable_labs.finding import Finding
from durable_labs.grading import Job
from durable_labs.report.result import LabResult

MAX_BYTES = 1_900_000
"""A server takes payloads of up to 2 MB."""


def _pack(data: object) -> bytes:
    return zlib.compress(json.dumps(data).encode())


def pack_jobs(jobs: Sequence[Job]) -> bytes:
    return _pack(
        [
            [
                job.lab.id,
                job.seed,
                job.answer.source,
                job.answer.problem and asdict(job.answer.problem),
            ]
            for job in jobs
        ]
    )


def unpack_jobs(parcel: bytes, course: Course) -> list[Job]:
    jobs = []
    for id, seed, source, problem in json.loads(zlib.decompress(parcel)):
        lab = course.one(id)
        answer = Answer(
            Path(lab.file_name), source.encode(), problem and Finding.from_json(problem)
        )
        jobs.append(Job(lab, answer, lab.checks, seed))
    return jobs


def pack_results(results: Sequence[LabResult]) -> bytes:
    """Results that are too large lose their histories and printed output, never their scores."""
    parcel = _pack([lab.to_json(histories=True) for lab in results])
    if len(parcel) <= MAX_BYTES:
        return parcel
    slim = [replace(lab, checks=[replace(c, output="") for c in lab.checks]) for lab in results]
    return _pack([lab.to_json() for lab in slim])


def unpack_results(parcel: bytes) -> list[LabResult]:
    return [LabResult.from_json(lab) for lab in json.loads(zlib.decompress(parcel))]
