"""What a bundle's entry script runs: grade the current folder by the bundle's own course."""

import json
import os
import sys
from pathlib import Path

from durable_labs.confinement.client import grade_under, obstacle_to
from durable_labs.confinement.policy import MB, Limits, Policy
from durable_labs.course import Course, LabSpec
from durable_labs.course.answers import Answer, find_answers
from durable_labs.course.exam import hidden_notice
from durable_labs.errors import KitError, UsageError
from durable_labs.export import actions, classroom50, gitlab, gradescope
from durable_labs.grading.job import Job
from durable_labs.live.install import install_for
from durable_labs.model.finding import Finding
from durable_labs.model.result import Result

# Gradescope gives half a core and 768 MB, of which the judge and its server need their share.
_ON_GRADESCOPE = Policy("account", Limits(memory=500 * MB), parallel=1)


def main(kind: str, bundle: Path) -> int:
    seed = json.loads((bundle / "autograder.json").read_bytes())["seed"]
    labs = Course(bundle).labs
    jobs = [Job.if_started(lab, _answer(lab, Path.cwd()), seed) for lab in labs]
    if kind != "gradescope":  # There, setup.sh has done it.
        install_for(job.lab for job in jobs if job.run)
    [graded] = grade_under(_policy(kind), [jobs])
    result = Result(seed, graded)
    if kind == "gradescope":
        return gradescope.publish(result, labs)
    service = {"actions": actions, "gitlab": gitlab, "classroom50": classroom50}[kind]
    return int(service.publish(result, hidden_notice(labs)))


def _policy(kind: str) -> Policy:
    policy = _ON_GRADESCOPE if kind == "gradescope" else Policy("container")
    if not (obstacle := obstacle_to(policy)):
        return policy
    on_github = os.environ.get("RUNNER_ENVIRONMENT") == "github-hosted"
    if not (on_github or os.environ.get("CI_DISPOSABLE_ENVIRONMENT") == "true"):
        raise KitError(f"The submission cannot be confined on this machine: {obstacle}")
    print(f"Grading unconfined, on a runner that is disposable: {obstacle}")
    return Policy("none")


def _answer(lab: LabSpec, folder: Path) -> Answer:
    try:
        [answer] = find_answers([lab], folder, folder)
    except UsageError:
        return _refused(lab.exercise(folder), f"Lab {lab.id} has different answers.", "Send one.")
    if not answer.path.resolve().is_relative_to(folder):
        return _refused(answer.path, f"{lab.file_name} is a link.", "Send the file itself.")
    return answer


def _refused(path: Path, why: str, fix: str) -> Answer:
    return Answer(path, problem=Finding("refused", why, fix))


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1], Path(sys.argv[2])))
    except KitError as error:
        print(error, file=sys.stderr)
        sys.exit(3)
