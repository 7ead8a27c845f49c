"""Regrade whichever lab is saved, from one warm process."""

import signal
from functools import partial
from pathlib import Path

from rich.console import Console

from durable_labs.course import Course, LabSpec
from durable_labs.errors import UsageError
from durable_labs.files import show_path
from durable_labs.grading.job import Job
from durable_labs.grading.judges import Judges
from durable_labs.model.records import from_json
from durable_labs.model.result import LabResult
from durable_labs.processes.child import Child
from durable_labs.processes.link import Link
from durable_labs.processes.pool import Pool
from durable_labs.report.lesson import page
from durable_labs.report.terminal import TerminalReport, say, where_to_work
from durable_labs.student import coaching, memory
from durable_labs.student.events import Events
from durable_labs.student.grade import grade_jobs, plan
from durable_labs.student.listing import print_list
from durable_labs.student.progress import Progress, turn_to

_KEYS = "h hint   s show lesson   l list   n next   p previous   r rerun   q quit"
_CANCELLING_KEYS = set("nprq")


class Watch:
    def __init__(
        self,
        root: Path,
        workspace: Path,
        judges: Judges,
        events: Events,
        console: Console,
        prints: bool,
    ) -> None:
        self._root = root
        self._workspace = workspace
        self._judges = judges
        self._events = events
        self._console = console
        self._prints = prints
        self._result: LabResult | None = None

    @property
    def _course(self) -> Course:
        """Read anew each time, as lessons and graders may be edited too."""
        return Course(self._root)

    @property
    def _overtaken(self) -> bool:
        return any(isinstance(e, LabSpec) or e in _CANCELLING_KEYS for e in self._events.waiting)

    def run(self, lab: LabSpec) -> None:
        self._lab = lab
        self._judges.warm_up()
        memory.kit()  # Now, before an upgrade can make the files differ from what is loaded.
        event: LabSpec | str = lab
        while event != "q":
            try:
                understood = self._handle(event)
            except UsageError as error:
                understood = True
                say(self._console, f"\n{error}")
            if understood and not self._overtaken:
                self._prompt()
            event = self._events.next(self._lab)

    def _handle(self, event: LabSpec | str) -> bool:
        match event:
            case LabSpec():
                self._grade(event, move_on=True)
            case "n" | "p":
                labs = self._course.labs
                self._grade(labs[(labs.index(self._lab) + (1 if event == "n" else -1)) % len(labs)])
            case "r":
                self._grade(self._lab, move_on=True, fresh=True)
            case "h" if not self._overtaken:
                self._console.line()
                task = coaching.failing_task(self._result or plan([self._lab])[0].result([]))
                coaching.give_hint(
                    self._course.one(self._lab.id), task, self._workspace, self._console
                )
            case "s":
                with self._events.paused():
                    page(self._course.one(self._lab.id).text, self._console)
            case "l":
                self._console.line()
                course = self._course
                print_list(Progress(course, self._workspace), course.labs, self._console)
            case _:
                return False
        return True

    def _grade(self, lab: LabSpec, move_on: bool = False, fresh: bool = False) -> None:
        """Each round is a fork, so killing it cancels: its judges and their servers follow."""
        self._lab, self._result = self._course.one(lab.id), None
        turn_to(lab, self._workspace)
        if self._console.is_terminal:
            self._console.clear()
        else:
            self._console.line()
        with Pool[str]() as pool:
            pool.add("round", Child.fork(partial(self._round, plan([self._lab]), fresh)))
            while pool.children and not (self._overtaken or self._result):
                for _, messages in pool.receive(0.02):
                    self._result = from_json(messages[0], LabResult) if messages else None
                self._events.poll(self._lab)
        if move_on and self._result and self._result.status == "passed":
            self._move_on()

    def _round(self, jobs: list[Job], fresh: bool, link: Link) -> None:
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # It writes from the background.
        signal.signal(signal.SIGCONT, signal.SIG_DFL)
        report = TerminalReport(
            self._console, single=True, brief=self._console.is_terminal, prints=self._prints
        )
        result = grade_jobs(jobs, self._judges, report, fresh=fresh)
        report.end(result, commands=False)
        link.send(result.labs[0])

    def _move_on(self) -> None:
        passed, progress = self._lab, Progress(self._course, self._workspace)
        following = progress.unfinished_after(passed)
        if following is None:
            say(self._console, "\nEvery lab passes. You have finished the course.", "bold green")
            return
        self._lab, self._result = following, progress.standings[following].result
        turn_to(following, self._workspace)
        say(self._console, f"\nLab {passed.id} passes. On to {following.id}: {following.title}")
        for line in where_to_work(show_path(following.exercise(self._workspace))):
            say(self._console, line)

    def _prompt(self) -> None:
        say(self._console, f"\nOn lab {self._lab.id}. Save any lab to grade it.", "dim")
        if self._events.has_keys:
            say(self._console, _KEYS, "dim")
