"""Jobs and results as compressed JSON, small enough for a Temporal payload."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import replace

from durable_labs.course import Course
from durable_labs.grading.job import Job, PackedJob
from durable_labs.model.records import from_json, to_json
from durable_labs.model.result import LabResult

MAX_BYTES = 1_900_000
"""A server takes payloads of up to 2 MB."""


def pack_jobs(jobs: Sequence[Job]) -> bytes:
    return _pack(list(map(PackedJob.of, jobs)))


def unpack_jobs(payload: bytes, course: Course) -> list[Job]:
    return [job.unpack(course.root) for job in from_json(_unpack(payload), list[PackedJob])]


def pack_results(results: Sequence[LabResult]) -> bytes:
    """Results that are too large lose their histories and printed output, never their scores."""
    payload = _pack(results)
    if len(payload) <= MAX_BYTES:
        return payload
    slim = [replace(lab, checks=[replace(c, output="") for c in lab.checks]) for lab in results]
    return _pack([lab.as_report() for lab in slim])


def unpack_results(payload: bytes) -> list[LabResult]:
    return from_json(_unpack(payload), list[LabResult])


def _pack(data: object) -> bytes:
    return zlib.compress(json.dumps(to_json(data)).encode())


def _unpack(payload: bytes) -> object:
    return json.loads(zlib.decompress(payload))
