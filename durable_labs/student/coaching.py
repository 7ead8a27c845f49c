"""Help with a lab: one more hint, and the solution once it is earned."""

from pathlib import Path

from rich.console import Console

from durable_labs.course import LabSpec
from durable_labs.errors import KitError, UsageError
from durable_labs.files import show_path
from durable_labs.grading.judges import Judges
from durable_labs.model.result import LabResult
from durable_labs.report.terminal import TerminalReport, command, say
from durable_labs.student import store
from durable_labs.student.grade import grade_jobs
from durable_labs.student.progress import Standing


def current_result(standing: Standing, console: Console) -> LabResult:
    """The result of the file as it is now, grading it if that is not known."""
    if standing.result:
        return standing.result
    say(console, f"Lab {standing.lab.id} has changed. Grading it first…", "dim")
    with Judges() as judges:
        silent = TerminalReport(Console(quiet=True), single=True)
        [result] = grade_jobs([standing.job], judges, silent).labs
    if result.status == "error":
        raise KitError(f"The kit failed on lab {result.id}. `{command('doctor')}` may say why.")
    return result


def failing_task(result: LabResult) -> int | None:
    failing = [check for check in result.checks if check.status != "passed"]
    return (result.first_failure or failing[0]).task if failing else None


def give_hint(lab: LabSpec, task: int | None, workspace: Path, console: Console) -> None:
    """The task's hints so far, and one more."""
    from durable_labs.report.lesson import render

    if task is None:
        say(console, f"Lab {lab.id} passes. Compare answers: {command('solution', lab.id)}")
        return
    if not (hints := lab.hints(task)):
        raise UsageError(f"Lab {lab.id} has no hints for task {task}.")
    given = store.load(_hints_file(lab, workspace), dict[str, int])
    count = given[str(task)] = min(given.get(str(task), 0) + 1, len(hints))
    store.save(_hints_file(lab, workspace), given)

    say(console, f"{lab.id}  {lab.title}: task {task}", "bold")
    for number, hint in enumerate(hints[:count], 1):
        say(console, f"\nHint {number} of {len(hints)}", "yellow" if number == count else "dim")
        console.file.write(render(hint, console))
    last = count == len(hints)
    say(console, "\nThat is every hint for this task." if last else "\nAsk again for more.", "dim")


def forget_hints(lab: LabSpec, workspace: Path) -> None:
    store.save(_hints_file(lab, workspace), {})


def show_solution(standing: Standing, console: Console) -> int:
    from durable_labs.report.comparison import print_comparison

    lab, result = standing.lab, current_result(standing, console)
    if result.status != "passed":
        points = f"{result.score} / {result.max_score}"
        say(console, f"The solution is shown once lab {lab.id} passes. It has {points} points.")
        say(console, f"Stuck? {command('hint', lab.id)}")
        return 1
    say(console, f"{lab.id}  {lab.title}", "bold")
    print_comparison(standing.job.answer.source, lab.solution.read_text("utf-8"), console)
    say(console, f"\nThe solution is in {show_path(lab.solution)}", "dim")
    return 0


def _hints_file(lab: LabSpec, workspace: Path) -> Path:
    return store.state_folder(workspace) / "hints" / f"lab{lab.id}.json"
