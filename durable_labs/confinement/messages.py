"""What the supervisor and its client say to each other."""

from dataclasses import dataclass

from durable_labs.confinement.policy import Policy
from durable_labs.grading.job import PackedJob
from durable_labs.model.result import LabResult


@dataclass(frozen=True)
class Opening:
    policy: Policy
    is_root: bool
    """Whether the client is. The supervisor always seems to be."""
    trial: bool
    """Only to show that a container can be made."""


@dataclass(frozen=True)
class NextJob:
    course: str
    job: PackedJob


@dataclass(frozen=True)
class Graded:
    """Without a result, it asks for the next job."""

    result: LabResult | None = None
