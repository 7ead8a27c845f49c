"""The runs in a folder, in the order that they followed each other."""

from pathlib import Path

from durable_labs.errors import UsageError
from durable_labs.history.files import read_histories
from durable_labs.history.steps import History
from durable_labs.text import shorten


def read_chain(folder: Path, workflow_id: str | None) -> list[History]:
    """The runs of one workflow ID, which must be named if the folder has several."""
    histories, skipped = [], []
    for path in sorted(folder.rglob("*.json*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix in (".json", ".jsonl") and path.is_file() and not is_hidden:
            try:
                runs = read_histories(path, workflow_id or folder.resolve().name)
            except UsageError as error:
                skipped.append(f"left out {error}")
                continue
            histories += [it for it in runs if workflow_id in (None, it.workflow_id)]
    if not histories:
        of = f" of {workflow_id}" if workflow_id else ""
        raise UsageError(f"{folder} holds no history{of}.")
    if len(ids := sorted({history.workflow_id for history in histories})) > 1:
        listed = shorten(", ".join(ids), 200)
        raise UsageError(f"{folder} holds several workflows. Give one as --workflow-id: {listed}")
    chain = in_order(histories)
    chain[0].notes += skipped
    return chain


def in_order(histories: list[History]) -> list[History]:
    """Each run is followed by its next. Of two copies of a run, the longer is kept."""
    by_length = sorted(histories, key=lambda history: len(history.events))
    waiting = {(it.run_ids or [str(id(it))])[-1]: it for it in by_length}
    known, followers = set(waiting), {it.next_run_id for it in histories}
    ordered = []
    for run_id in sorted(waiting, key=lambda it: (it in followers, waiting[it].workflow.began)):
        while history := waiting.pop(run_id, None):
            ordered.append(history)
            if (run_id := history.next_run_id) and run_id not in known:
                history.notes.append(f"its next run, {run_id}, is not in the folder")
    return ordered
