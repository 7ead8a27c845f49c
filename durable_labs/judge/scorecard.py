"""One lab's checks as they are graded: which are blocked, and what each scored."""

import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from durable_labs import debug
from durable_labs.course import CheckSpec
from durable_labs.errors import KitError
from durable_labs.judge.api.checks import Check
from durable_labs.judge.api.lab import Lab
from durable_labs.judge.scenario import step_through
from durable_labs.model.finding import Finding
from durable_labs.model.result import CheckResult, CheckStatus
from durable_labs.text import describe


class Scorecard:
    def __init__(
        self, specs: list[CheckSpec], seed: int, on_result: Callable[[CheckResult], None]
    ) -> None:
        self._specs = specs
        self._seed = seed
        self._on_result = on_result
        self._results: dict[str, CheckResult] = {}

    async def grade(self, name: str, check: Check, lab: Lab) -> CheckResult:
        spec = next(spec for spec in self._specs if spec.name == name)
        status, finding, output = await self._judge(spec, check, lab)
        score = spec.points if status == "passed" else 0
        result = CheckResult(spec.name, spec.task, status, score, spec.points, finding, output)
        self._results[spec.name] = result
        self._on_result(result)
        return result

    async def _judge(
        self, spec: CheckSpec, check: Check, lab: Lab
    ) -> tuple[CheckStatus, Finding | None, str]:
        needed = [self._results[name] for name in spec.needs if name in self._results]
        unseen = {other.name for other in self._specs if other.hidden and not spec.hidden}
        failed = [r for r in self._results.values() if r.status == "failed"]
        explained = [r.finding for r in failed if r.finding and r.name not in unseen]
        if any(r.status != "passed" for r in needed) or (lab.processes.unloadable and explained):
            return "blocked", None, ""
        try:
            outcome = await check.run(lab, self._seed)
            if debug.terminal():
                await step_through(lab, outcome, check.budget)
        except Exception as error:
            return "error", kit_fault(error), ""
        finding = outcome.finding
        if finding is None:
            return "passed", None, outcome.output
        if any((f.code, f.place) == (finding.code, finding.place) for f in explained):
            return "blocked", None, ""
        if finding.evidence:
            name = f"lab{lab.processes.spec.id}-check{self._specs.index(spec) + 1}"
            finding = replace(finding, evidence=replace(finding.evidence, name=name))
        return "failed", finding, outcome.output


def kit_fault(error: BaseException) -> Finding:
    plain = isinstance(error, KitError) and not error.__cause__
    frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
    ours = [f for f in frames if "durable_labs" in f.filename or "graders" in f.filename]
    rows = [f"  {Path(f.filename).name}:{f.lineno}: {f.line}" for f in ours[-4:]]
    detail = str(error) if plain else "\n".join([*rows, describe(error)])
    advice = "Grade again. If it repeats, run `labs doctor` and report it with this message."
    return Finding("kit-error", f"The kit failed; this is not your code's fault.\n{detail}", advice)
