"""Whose marks a rerun changed, and why."""

from collections.abc import Iterator, Mapping

from durable_labs.classroom.matching import Listing
from durable_labs.classroom.published import Mark


def changes(before: Mapping[str, Mark], after: Mapping[str, Mark]) -> Iterator[str]:
    """A student's key changes when their first work comes, so those that went are looked up."""
    gone = [mark for key, mark in before.items() if key not in after]
    listing = Listing([mark.student for mark in gone], "the last run")
    for key, new in after.items():
        rows = set() if key in before else listing.find(new.student)
        old = gone[min(rows)] if len(rows) == 1 else before.get(key)
        if old is None:
            yield f"{key}: now {new.shown}. New in the class."
        elif old.shown != new.shown:
            reasons = " ".join(_reasons(old, new)) or "See the gradebook's notes."
            yield f"{key}: {old.shown} -> {new.shown}. {reasons}"


def _reasons(old: Mark, new: Mark) -> Iterator[str]:
    for lab in sorted({*old.graders, *new.graders}):
        if lab not in new.graders or lab not in old.graders:
            yield f"Lab {lab} {'now counts' if lab in new.graders else 'no longer counts'}."
        elif old.files.get(lab) != new.files.get(lab):
            yield f"Lab {lab} has other work."
        elif old.graders[lab] != new.graders[lab]:
            yield f"Lab {lab}'s grader changed."
        elif old.labs.get(lab) != new.labs.get(lab) and lab in new.files:
            yield f"Lab {lab} was graded again{_what_differs(old, new)}."
    yield from (step for step in new.adjustments if step not in old.adjustments)
    yield from (f"No longer: {step}" for step in old.adjustments if step not in new.adjustments)


def _what_differs(old: Mark, new: Mark) -> str:
    if old.seed != new.seed:
        return ", with another seed"
    return ", by another version of the kit" if old.kit != new.kit else ""
