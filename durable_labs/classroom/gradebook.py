"""The class's grades as a table."""

from collections.abc import Sequence

from durable_labs.classroom.record import Grade
from durable_labs.classroom.tables import to_csv
from durable_labs.course import LabSpec


def gradebook(grades: Sequence[Grade], labs: Sequence[LabSpec]) -> bytes:
    about = ["student", "name", "id", "email", "status", "late", "score", "max_score"]
    rows: list[Sequence[str | float | None]] = [
        [*about, *(f"lab{lab.id}" for lab in labs), "notes"]
    ]
    for grade in grades:
        who = grade.student.person
        rows.append(
            [
                *(who.key, who.name, who.id or who.canvas_id or who.moodle_id, who.email),
                *(grade.status, "late" if who.late else "", grade.score, grade.max_score),
                *(grade.labs[lab.id][0] if lab.id in grade.labs else None for lab in labs),
                " ".join(grade.student.notes),
            ]
        )
    return to_csv(rows)
