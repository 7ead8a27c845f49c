"""The class's grades as a table."""

from collections.abc import Sequence

from durable_labs.classroom.record import Grade
from durable_labs.classroom.tables import to_csv
from durable_labs.course import LabSpec


def gradebook(grades: Sequence[Grade], labs: Sequence[LabSpec]) -> bytes:
    about = ["student", "name", "id", "email", "status", "late", "score", "max_score"]
    after = ["notes", "grader_score", "adjustments", "comment"]
    rows: list[Sequence[str | float | None]] = [[*about, *(f"lab{it.id}" for it in labs), *after]]
    for grade in grades:
        who = grade.student.person
        rows.append(
            [
                *(who.key, who.name, who.shown_id, who.email),
                *(grade.status, "late" if who.late else "", grade.score, grade.max_score),
                *(grade.labs[lab.id][0] if lab.id in grade.labs else None for lab in labs),
                " ".join(grade.student.notes),
                *(grade.grader_score, " ".join(grade.adjustments), grade.comment),
            ]
        )
    return to_csv(rows)
