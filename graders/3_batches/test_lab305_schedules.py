from typing import Any

from google.protobuf.json_format import ParseDict
from lab305_cron import is_every_minute
from lab305_endpoint import PATH, Endpoint, Request, serving
from temporalio.api.enums.v1 import ScheduleOverlapPolicy as Overlap
from temporalio.api.schedule.v1 import Schedule

from durable_labs.judge import (
    Blame,
    Definition,
    Lab,
    Mention,
    Option,
    Place,
    Run,
    Timeouts,
    check,
    decode_all,
    expect,
    fail,
    promise,
    recording,
    replay_check,
    seconds,
    show_duration,
)

WORKFLOW, CRON_ID, SCHEDULE_ID = "NewsletterWorkflow", "newsletter-cron", "newsletter-schedule"
QUEUE, URL = "newsletters", "http://mailer.test/mailings"
FIRING_LIMIT, ATTEMPT_LIMIT = 300, 30
DRIVER = "lab305_driver.py"
CREATE = Definition("create_schedule")


def line_or(place: list[Any] | None, function: Definition) -> Blame:
    return Place(*place) if place else function


def setting(name: str, within: str = "") -> list[tuple[Blame, str]]:
    return [(Mention(f"{name}=", within), f"`{name}` is set here.")]


async def fire_once(lab: Lab, endpoint: Endpoint) -> Run:
    run = await lab.start(WORKFLOW, {"url": endpoint.url}, id="newsletter")
    await run.closed()
    return run


async def start_cron(lab: Lab, endpoint: Endpoint) -> tuple[Run, Blame]:
    """Gives the run, and the line that started it."""
    arguments = lab.client, "labs", QUEUE, endpoint.url
    place, cron, queue = await lab.call("start_cron", *arguments, driver=DRIVER)
    at = line_or(place, Definition("start_cron"))
    await lab.settle()
    started = {(h.workflow.name, h.workflow_id) for h in lab.histories}
    expect(
        started == {(WORKFLOW, CRON_ID)},
        "wrong-start",
        f"`start_cron` should start a `{WORKFLOW}` with the ID {CRON_ID!r}. It started "
        f"{', '.join(f'a `{name}` with the ID {id!r}' for name, id in started) or 'nothing'}.",
        "Await `client.start_workflow` once, with the lesson's ID.",
        at=at,
    )
    expect(
        queue == QUEUE,
        "wrong-start",
        f"`start_cron` was given the task queue {QUEUE!r}, but it used {queue!r}.",
        "Pass on the function's own `task_queue`.",
        at=at,
    )
    run = lab.run(CRON_ID)
    expect(
        cron,
        "not-cron",
        "The workflow was started with no cron schedule, so the server will run it only once.",
        "Pass `cron_schedule` when you start it, and leave the repeating to the server.",
        at=at,
    )
    expect(
        is_every_minute(cron, in_schedule=False),
        "wrong-interval",
        f"The cron schedule {cron!r} does not fire every minute.",
        "The five fields are minute, hour, day, month and weekday, and `*` means every.",
        at=at,
        also=setting("cron_schedule"),
    )
    return run, at


async def create(lab: Lab, situation: str) -> dict[str, Any]:
    arguments = lab.client, QUEUE, URL, situation
    return dict(await lab.call("create_schedule", *arguments, driver=DRIVER, returns=dict))


def the_schedule(outcome: dict[str, Any]) -> Schedule:
    expect(
        list(outcome["stored"]) == [SCHEDULE_ID],
        "wrong-schedule",
        f"There should be one Schedule, {SCHEDULE_ID!r}. The server has {list(outcome['stored'])}.",
        "Await `client.create_schedule`, with the lesson's ID.",
        at=line_or(outcome["place"], CREATE),
    )
    return ParseDict(outcome["stored"][SCHEDULE_ID], Schedule())


@check(task=1, points=2, promises=[1])
async def test_posts_the_issue_to_the_endpoint(lab: Lab) -> None:
    with serving() as endpoint:
        run = await fire_once(lab, endpoint)
    await run.result()

    steps = [(step.kind, step.name, step.args) for step in run.history.steps if step.inputs]
    expect(
        steps == [("activity", "trigger_mailing", [{"url": endpoint.url, "number": 1}])],
        "missing-step",
        "A first firing should run the activity `trigger_mailing` once, with the newsletter's "
        f"URL and the number 1.\n{run.last_steps or 'It ran nothing.'}",
        "Pass an `Issue` to `workflow.execute_activity`, and await it.",
        at=run,
    )
    wanted = Request("POST", PATH, "application/json", {"issue": 1})
    got = "\n            ".join(" ".join(map(str, r)) for r in endpoint.requests[:3]) or "nothing"
    expect(
        endpoint.requests == [wanted],
        "wrong-request",
        f"The endpoint did not get the lesson's request.\n"
        f"  expected: {' '.join(map(str, wanted))}\n  received: {got}",
        "Send one POST to the issue's URL, with a JSON body and a Content-Type that says so.",
        at=Definition("trigger_mailing"),
    )
    with promise(2):
        await run.returns(1)


@check(
    task=1,
    points=1,
    promises=[3],
    needs=[test_posts_the_issue_to_the_endpoint],
    examples=[
        {"statuses": [503, 500, 502]},
        {"statuses": [429, 404, 400]},
        {"statuses": [400, 409, 503]},
    ],
)
async def test_gives_the_endpoint_three_attempts(lab: Lab, statuses: list[int]) -> None:
    with serving(range(1000), statuses) as endpoint:
        run = await fire_once(lab, endpoint)

    [step, *_] = run.history.activities
    expect(
        step.status != "completed" and run.history.workflow.status == "failed",
        "error-swallowed",
        "The endpoint answered with an error status every time, yet the firing did not fail.",
        "Raise on an error status, and let the activity's failure end the workflow.",
        at=Definition("trigger_mailing") if step.status == "completed" else run,
    )
    info = step.failure.application_failure_info if step.failure else None
    if info and info.non_retryable and step.attempts < 3:
        fail(
            "wrong-attempts",
            f"The endpoint answered {statuses[step.attempts - 1]}, and the activity raised a "
            f"non-retryable error. Attempts: {step.attempts}, not 3.",
            "Let every error status be retried.",
            at=run,
        )
    expect(
        len(endpoint.requests) == step.attempts == 3,
        "wrong-attempts",
        f"A failing endpoint should get 3 attempts of one activity. Attempts: {step.attempts}. "
        f"Requests: {len(endpoint.requests)}.",
        "Send one request in each attempt, and let the retry policy allow three for any error.",
        at=Option(step, "retry_policy")
        if len(endpoint.requests) == step.attempts
        else Definition("trigger_mailing"),
    )
    waited = (step.started or step.began) - step.began
    expect(
        waited < FIRING_LIMIT,
        "wrong-attempts",
        f"The third attempt began after {show_duration(round(waited))}, when the firing's five "
        "minutes would be over.",
        "Wait less between the attempts.",
        at=Option(step, "retry_policy"),
    )
    whole, each = step.timeouts.schedule_to_close, step.timeouts.start_to_close
    expect(
        not whole or whole >= 3 * ATTEMPT_LIMIT or 0 < each < whole,
        "wrong-attempts",
        f"The activity's schedule-to-close timeout is {show_duration(whole)}, for all its attempts "
        "together. If the endpoint hangs, the first uses it up, and there is no second.",
        "Limit each attempt instead, with `start_to_close_timeout`.",
        at=step,
        also=setting("schedule_to_close_timeout"),
    )


@check(task=2, points=2, promises=[2, 4], needs=[test_gives_the_endpoint_three_attempts])
async def test_numbers_an_issue_every_minute_as_cron(lab: Lab) -> None:
    with serving(failing=range(2, 5)) as endpoint:
        with promise(4):
            run, at = await start_cron(lab, endpoint)
            expect_limit_on_each_firing(run.history.workflow.attributes, at)
        expect_no_retried_firing(run.history.workflow.attributes, at)
        await lab.until(lambda: sum(not h.open for h in run.histories) >= 4, "four firings")

    numbers = [request.body for request in endpoint.requests]
    expect(
        numbers[:6] == [{"issue": number} for number in (1, 2, 3, 3, 3, 3)],
        "last-result-ignored",
        "Of four firings, the third failed all three attempts. So the endpoint should have got "
        f"issues 1, 2, 3, 3, 3, 3, but it got {', '.join(map(issue_in, numbers[:6]))}.\n"
        "Each firing is a new run, which keeps no variable of the one before.",
        "Return the issue's number, and add one to the last completion result.",
        at=run.histories[1].workflow,
        promise=2,
    )


def issue_in(body: object) -> str:
    return str(body.get("issue") if isinstance(body, dict) else body)


def expect_limit_on_each_firing(options: Any, at: Blame) -> None:
    limits = Timeouts.of(options)
    whole, each = limits.workflow_execution, limits.workflow_run
    expect(
        not whole,
        "cron-expires",
        f"The execution timeout is {show_duration(whole)}. It covers all of a cron workflow's "
        "runs together, so the newsletter would then stop for good.",
        "Use the timeout that limits one run.",
        at=at,
        also=setting("execution_timeout", "start_cron"),
    )
    expect_firing_limit(each, at)


def expect_no_retried_firing(options: Any, at: Blame) -> None:
    expect(
        not options.HasField("retry_policy") or options.retry_policy.maximum_attempts == 1,
        "wrong-attempts",
        "The workflow itself has a retry policy, so a failed firing would run again, and send the "
        "endpoint more than three requests.",
        "Give only the activity a retry policy.",
        at=at,
        promise=3,
    )


def expect_firing_limit(limit: float, at: Blame) -> None:
    expect(
        limit == FIRING_LIMIT,
        "schedule-overlap",
        f"A firing should be limited to 5m, but its limit is "
        f"{show_duration(limit) if limit else 'not set'}.\n"
        "While one firing is open the next are skipped, so a stuck one silently stops them all.",
        "Give the workflow that is started a timeout of FIRING_LIMIT.",
        at=at,
    )


@check(task=3, points=2, promises=[5])
async def test_creates_a_schedule_that_cannot_jam(lab: Lab) -> None:
    outcome = await create(lab, "once")
    schedule, at = the_schedule(outcome), line_or(outcome["place"], CREATE)
    spec, action = schedule.spec, schedule.action.start_workflow

    name, queue = action.workflow_type.name, action.task_queue.name
    args = decode_all(action.input.payloads)
    expect(
        (name, args, queue) == (WORKFLOW, [{"url": URL}], QUEUE) and not action.cron_schedule,
        "wrong-schedule",
        f"The Schedule should start `{WORKFLOW}` with {[{'url': URL}]} on {QUEUE!r}.\n"
        f"It starts `{name}` with {args} on {queue!r}.",
        "Build the action from the function's own `url` and `task_queue`.",
        at=at,
    )
    times = [show_duration(seconds(i.interval)) for i in spec.interval] + list(spec.cron_string)
    others = {field.name for field, _ in spec.ListFields()} - {"interval", "cron_string"}
    others -= {"timezone_name", "jitter"}
    others |= {name for name in ("paused", "limited_actions") if getattr(schedule.state, name)}
    expect(
        len(times) == 1
        and (times == ["1m"] or is_every_minute(times[0], in_schedule=True))
        and not others,
        "wrong-interval",
        "The Schedule should fire every minute, from now on. It has: "
        f"{', '.join([*times, *sorted(others)]) or 'no times at all'}.",
        "Give its spec one interval, and neither pause nor limit it.",
        at=at,
        also=[(Mention(r"ScheduleSpec\("), "The spec is made here.")],
    )
    overlap = schedule.policies.overlap_policy
    expect(
        overlap
        in (Overlap.SCHEDULE_OVERLAP_POLICY_SKIP, Overlap.SCHEDULE_OVERLAP_POLICY_UNSPECIFIED),
        "schedule-overlap",
        f"The overlap policy is {Overlap.Name(overlap).removeprefix('SCHEDULE_OVERLAP_POLICY_')}, "
        "so a firing that is due while the last one is open would not be dropped.",
        "Choose the policy that lets the open firing finish, and forgets the new one.",
        at=at,
        also=setting("overlap"),
    )
    expect(
        not schedule.policies.pause_on_failure,
        "schedule-pauses",
        "The Schedule has `pause_on_failure`, so after one failed firing there is no next one.",
        "Leave it running. The next firing tries the same issue again.",
        at=at,
        also=setting("pause_on_failure"),
    )
    expect_no_retried_firing(action, at)
    limits = map(seconds, (action.workflow_execution_timeout, action.workflow_run_timeout))
    expect_firing_limit(min(filter(None, limits), default=0), at)


@check(task=4, points=2, promises=[6])
async def test_is_safe_to_create_twice(lab: Lab) -> None:
    await create(lab, "once")
    outcome = await create(lab, "twice")
    expect(
        not outcome["raised"],
        "not-idempotent",
        f"Called a second time, as at every deploy, `create_schedule` raised {outcome['raised']}.",
        "Treat a Schedule that already exists as success.",
        at=line_or(outcome["place"], CREATE),
    )
    schedule = the_schedule(outcome)
    expect(
        schedule.state.paused
        and schedule.action.start_workflow.task_queue.name != f"{QUEUE}-2"
        and not outcome["deleted"],
        "schedule-replaced",
        "An operator paused the Schedule. A second call, with another task queue, changed it.",
        "Leave a Schedule that already exists as it is.",
        at=line_or(outcome["changed_at"], CREATE),
    )
    for status in ("PERMISSION_DENIED", "UNAVAILABLE", "INVALID_ARGUMENT"):
        outcome = await create(lab, status)
        expect(
            outcome["raised"],
            "error-swallowed",
            f"The server refused with {status}, but `create_schedule` returned as if it had "
            "created the Schedule.",
            "Catch only the type of error which says that the Schedule exists.",
            at=line_or(outcome["place"], CREATE),
        )


@replay_check(task=4, points=1, promises=[1])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    with serving() as endpoint:
        # Not as cron: this server records a firing's return as a continue-as-new, which no
        # code can replay.
        await fire_once(lab, endpoint)


@recording("one_firing")
async def one_firing(lab: Lab) -> Run:
    lab.substitute("trigger_mailing", None)
    return await fire_once(lab, Endpoint(URL))
