"""Grade mutants of the solutions. Each must lose points, or be listed in equivalent.toml.

A mutant is graded as far as its first failing check. Outcomes are kept in .labs/mutants.
"""

import argparse
import json
import sys
import tomllib
from collections import Counter
from dataclasses import replace

from mutants import mutants_of
from timing import ROOT

from durable_labs.course import Course, stubs
from durable_labs.course.answers import Answer
from durable_labs.grading.job import Job
from durable_labs.grading.judges import Judges


def stop_at_the_first_failure():
    """Judges are forked from this process, and inherit this."""
    from durable_labs.judge.scorecard import Scorecard

    judge = Scorecard._judge

    async def judge_unless_failed(sheet, spec, check, lab):
        if any(result.status != "passed" for result in sheet._results.values()):
            return "blocked", None, ""
        return await judge(sheet, spec, replace(check, shrinks=0), lab)

    Scorecard._judge = judge_unless_failed


def equivalents(lab):
    file = lab.variants / "equivalent.toml"
    entries = tomllib.loads(file.read_text())["equivalent"] if file.exists() else []
    return {id for entry in entries for id in entry["mutants"]}


def outcomes(lab, mutants, judges, again):
    store = ROOT / ".labs" / "mutants" / f"{lab.id}.json"
    store.parent.mkdir(parents=True, exist_ok=True)
    known = json.loads(store.read_text()) if again and store.exists() else {}
    settled = equivalents(lab) if again else ()
    todo = [
        m for m in mutants if m.id not in known or (known[m.id] != "failed" and m.id not in settled)
    ]
    jobs = (Job(lab, Answer(lab.solution, mutant.source.encode()), lab.checks) for mutant in todo)
    for mutant, result in zip(todo, judges.grade(jobs), strict=True):
        known[mutant.id] = result.status
        if result.status == "error":
            print(result.first_failure.finding.message)
    store.write_text(json.dumps(known))
    return known


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labs", nargs="*")
    parser.add_argument("--again", action="store_true", help="grade only new and unexplained ones")
    options = parser.parse_args()
    stop_at_the_first_failure()

    total = Counter()
    with Judges() as judges:
        for lab in Course(ROOT).select(options.labs):
            mutants = mutants_of(lab.solution.read_text(), stubs.pristine(lab))
            known, counts = outcomes(lab, mutants, judges, options.again), Counter()
            for mutant in mutants:
                survived = "equivalent" if mutant.id in equivalents(lab) else "survived"
                outcome = {"failed": "caught", "passed": survived}.get(known[mutant.id], "error")
                counts[outcome] += 1
                if outcome in ("survived", "error"):
                    print(f"{lab.id} {outcome} {mutant.id}\n{mutant.diff}\n")
            print(f"== {lab.id} {dict(counts)}", flush=True)
            total += counts
    breaking = total.total() - total["equivalent"]
    print(f"{dict(total)}: {total['caught'] / breaking:.1%} of those not equivalent lose points")
    return total["caught"] < breaking


if __name__ == "__main__":
    sys.exit(main())
