"""Take in a class's work: this download's, and what earlier runs into the folder still hold."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from durable_labs.classroom.console import log_line
from durable_labs.classroom.downloads import Download, Sent
from durable_labs.classroom.earlier import Earlier, read_earlier, still_counting
from durable_labs.classroom.intake import Work, take
from durable_labs.classroom.matching import Listing, enrol
from durable_labs.classroom.people import Student, distinct_keys
from durable_labs.classroom.record import GradedFile, Receipt, Status, Submission
from durable_labs.classroom.search import Refused
from durable_labs.classroom.store import Store
from durable_labs.course import LabSpec, fingerprint
from durable_labs.text import shorten

Files = dict[str, bytes]
"""Lab files, by name."""
Class = dict[Student, Sent | Earlier | None]
"""Everyone, with their work."""


class Receiver:
    def __init__(self, labs: Sequence[LabSpec], store: Store, download_path: str) -> None:
        self._labs, self._store, self._download_path = labs, store, download_path

    def enrol(self, download: Download, lists: Sequence[Listing]) -> Class:
        """Nothing is written yet."""
        work: Class = {Student(sent.sender, sent.sender): sent for sent in download.sent.values()}
        for earlier in self._carried_on(download, lists):
            work[Student(earlier.receipt.sender, earlier.receipt.sender)] = earlier
        students = list(work)
        for listing in lists:
            students = enrol(students, listing)

        keys = distinct_keys([student.person for student in students])
        for student, key in zip(students, keys, strict=True):
            student.person = replace(student.person, key=key)
        return {student: work.get(student) for student in students}

    def receive(self, students: Class) -> Iterator[Submission]:
        """Each student's lab files are put in their feedback folder, and graded from there."""
        for student, it in students.items():
            receipt, files = None, Files()
            if it:
                receipt, files = self._open(it) if isinstance(it, Sent) else self._reopen(it)
                student.notes += receipt.notes
            self._store.keep(student.key, files)
            yield Submission(student, receipt)

    def _carried_on(self, download: Download, lists: Sequence[Listing]) -> list[Earlier]:
        senders = [sent.sender for sent in download.sent.values()]
        earlier = read_earlier(self._store, download.site)
        carried = still_counting(earlier, senders, self._download_path, lists)
        if any(it.was_in_doubt for it in carried):  # Its folder may have been renamed since.
            arrived = [_hashes(self._open(sent)[0]) for sent in download.sent.values()]
            carried = [
                it
                for it in carried
                if not (it.was_in_doubt and it.receipt.files and _hashes(it.receipt) in arrived)
            ]
        if carried:
            log_line(f"Kept from earlier downloads: {len(carried)}.")
        return carried

    def _open(self, sent: Sent) -> tuple[Receipt, Files]:
        ids = [lab.id for lab in self._labs]
        status: Status
        try:
            work = take(sent.entries, self._labs)
        except Exception as error:  # No one file may stop the class.
            why = error if isinstance(error, Refused) else f"It cannot be opened: {error!r}."
            work, status, doubtful = Work(notes=[shorten(str(why), 400)]), "refused", ids
        else:
            doubtful = [lab.id for lab in work.doubts]
            status = min(work.doubts.values()) if doubtful else "graded" if work.files else "empty"
        graded = {
            lab.id: GradedFile(str(file.path), fingerprint.of_bytes(file.data))
            for lab, file in work.files.items()
        }
        notes = [*sent.notes, *work.notes]
        receipt = Receipt(
            sent.sender,
            self._download_path,
            status,
            ids,
            doubtful,
            graded,
            notes,
            sent.feedback_name,
        )
        return receipt, {lab.file_name: file.data for lab, file in work.files.items()}

    def _reopen(self, earlier: Earlier) -> tuple[Receipt, Files]:
        receipt, folder = earlier.receipt, self._store.feedback(earlier.key)
        files = {path.name: path.read_bytes() for path in folder.glob("*.py")}
        lost = [
            lab.id
            for lab in self._labs
            if lab.id not in receipt.labs
            or (lab.id in receipt.files and lab.file_name not in files)
        ]
        if lost := [id for id in lost if id not in receipt.doubtful]:
            note = f"Lab {', '.join(lost)} was not kept from an earlier download. Grade that again."
            doubtful, notes = [*receipt.doubtful, *lost], [*receipt.notes, note]
            receipt = replace(receipt, status="unsettled", doubtful=doubtful, notes=notes)
        return receipt, files


def _hashes(receipt: Receipt) -> dict[str, str]:
    return {lab: file.sha256 for lab, file in receipt.files.items()}
