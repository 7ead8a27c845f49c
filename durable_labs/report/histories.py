"""Save the failing runs of a result, as files for `labs history` and `labs replay`."""

from dataclasses import replace
from pathlib import Path

from durable_labs.files import show_path
from durable_labs.model.result import CheckResult, Result


def save_histories(result: Result, folder: Path, relative_to: Path | None = None) -> Result:
    """The same result, with findings that say where their runs are. Raises OSError.

    They give paths from `relative_to`, or else from the current folder.
    """
    labs = [
        replace(lab, checks=[save_history(check, folder, relative_to) for check in lab.checks])
        for lab in result.labs
    ]
    return replace(result, labs=labs)


def save_history(check: CheckResult, folder: Path, relative_to: Path | None = None) -> CheckResult:
    if not (check.finding and (evidence := check.finding.evidence) and evidence.events):
        return check
    # These load the SDK, which a grade with nothing to run never needs.
    from durable_labs.history.files import to_json
    from durable_labs.history.packing import unpack

    path = folder / f"{Path(evidence.name).name}.json"
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(to_json(unpack(evidence)), "utf-8")
    file = str(path.relative_to(relative_to)) if relative_to else show_path(path)
    return replace(check, finding=replace(check.finding, evidence=replace(evidence, file=file)))
