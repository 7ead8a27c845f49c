"""Find labs, lessons, hints and variants. Nothing here runs a lab."""

from durable_labs.course.catalog import Course, find_workspace
from durable_labs.course.checks import CheckSpec
from durable_labs.course.spec import LabSpec

__all__ = ["CheckSpec", "Course", "LabSpec", "find_workspace"]
