from durable_labs.judge import (
    Definition,
    Failed,
    Lab,
    Mention,
    Run,
    Step,
    activity,
    check,
    expect,
    expect_steps,
    promise,
    recording,
    show,
)
from durable_labs.services import blobs, notices, statements

REQUEST = {"account": "acme", "months": 3}
INLINE_BYTES = 1000
BAD: list[object] = [
    {"account": ""},
    {"months": 3},
    REQUEST | {"months": 0},
    REQUEST | {"months": 13},
    REQUEST | {"due": "2031-02-30"},
    "acme",
]


async def start(lab: Lab, request: object = REQUEST) -> Run:
    lab.use_converter("converter")
    return await lab.start("StatementWorkflow", request, id=f"statement-{len(lab.histories) + 1}")


def skip_activities(lab: Lab, exported: object) -> None:
    lab.substitute("export", exported)
    lab.substitute("publish", 2)


async def expect_published(lab: Lab, run: Run, text: str) -> None:
    await run.result()
    posted = [(it.to, it.text) for it in lab.state(notices.Board).posted]
    expect(
        posted[-1:] == [("auditor", text)],
        "wrong-document",
        f"The auditor should get {show(text, 40)}. The last notice is {show(posted[-1:], 60)}.",
        "Post the document's text as it is, fetching it first if the document has a key.",
        at=next(reversed(lab.calls(notices.post)), Definition("publish")),
        promise=5,
    )
    with promise(5):
        await run.returns(len(text))


@check(task=1, points=1, promises=[1])
async def test_passes_on_a_good_request(lab: Lab) -> None:
    skip_activities(lab, {"text": "hi"})
    for request in ({"account": "a"}, {"account": "acme", "months": 12, "due": "2031-02-28"}):
        run = await start(lab, request)
        await run.result()
        due = {"months": 1, "due": None} | request
        expect_steps(run, activity("export", due), activity("publish"))


async def ending_on_bad_input(run: Run) -> Step:
    try:
        return await run.closed()
    except Failed as failure:
        expect(
            run.history.activities or "ValidationError" not in failure.finding.message,
            "bad-input-wedges",
            f"The input {show(run.history.workflow.args[0])} raised a `ValidationError`, which "
            "failed only the workflow task. Every retry reads the same input, so it never ends.",
            "Say in `@workflow.defn` that this exception fails the run.",
            at=Definition("StatementWorkflow"),
        )
        raise


@check(task=1, points=2, needs=[test_passes_on_a_good_request], promises=[2])
async def test_fails_the_run_on_bad_input(lab: Lab) -> None:
    skip_activities(lab, {"text": "hi"})
    for request in BAD:
        run = await start(lab, request)
        ending = await ending_on_bad_input(run)
        expect(
            ending.status == "failed" and not run.history.activities,
            "bad-input-accepted",
            f"The input {show(request)} should fail the run before any activity.",
            "State each of the contract's rules in the model.",
            at=Definition("Request"),
        )
    bugs = await lab.call(
        "bugs_that_fail_the_run", lab.client, driver="lab705_probe.py", returns=list[str]
    )
    expect(
        not bugs,
        "bugs-fail-runs",
        f"A bug that raises {' or '.join(bugs)} would fail runs that a fix could have saved.",
        "List only the exception that bad input raises.",
        at=Mention(r"(?s)[\w.]+\(.*failure_exception_types"),
    )


@check(task=2, points=2, needs=[test_passes_on_a_good_request], promises=[3, 5])
async def test_keeps_large_texts_out_of_the_history(lab: Lab) -> None:
    stored = lab.state(blobs.Bucket).texts
    for text in ("", " x\n" + "é" * 498 + "\n", "é" * 500 + "!", "line\n" * 10_000):
        lab.state(statements.Archive).text = text
        stored.clear()
        run = await start(lab)
        await run.closed()
        size = len(text.encode())
        for step in run.history.of("activity", "export"):
            if step.status != "completed" or not isinstance(step.result, dict):
                continue
            document = step.result.get("text"), step.result.get("key")
            if size <= INLINE_BYTES:
                right = document == (text, None) and not stored
            else:
                right = not document[0] and list(stored) == [document[1]]
            expect(
                right,
                "wrong-document",
                f"For {len(text)} characters in {size} bytes, `export` stored {len(stored)} texts, "
                f"and returned {show(step.result)}.",
                "Return up to 1,000 bytes as `text`. Store anything larger, and return only `key`.",
                at=Definition("export"),
                promise=3,
            )
        with promise(3):
            expect_steps(run, activity("export"), activity("publish"))
        await expect_published(lab, run, text)
    for call in lab.calls(statements.fetch):
        happened = f"The statement was fetched with {show(call.arguments)}, not {show(REQUEST)}."
        fix = "Pass on the request's fields."
        expect(call.arguments == REQUEST, "wrong-request", happened, fix, at=call, promise=3)


@check(
    task=2, points=2, needs=[test_keeps_large_texts_out_of_the_history], restarts=True, promises=[4]
)
async def test_stores_each_text_once(lab: Lab) -> None:
    texts = ["same start " * 200 + end for end in "ab"]
    lab.state(statements.Archive).text = texts[0]
    lab.hold(blobs.put, times=1, after=True)
    run = await start(lab)
    await lab.settle()
    await lab.worker.crash()
    await run.result()
    lab.state(statements.Archive).text = texts[1]
    await (await start(lab)).result()

    stored = sorted(lab.state(blobs.Bucket).texts.values())
    expect(
        stored == texts,
        "wrong-blobs",
        "Two runs exported different texts for the same request, and the first was retried "
        f"after a crash. The store should have 2 texts, but it has {len(stored)}.",
        "Use a key that a retry on any machine repeats, and that no other text has.",
        at=lab.calls(blobs.put)[-1],
    )


@check(task=3, points=2, needs=[test_passes_on_a_good_request], promises=[6])
async def test_reads_old_payloads(lab: Lab) -> None:
    skip_activities(lab, "hi")
    run = await start(lab, {"customer": "acme", "months": 3})
    ending = await run.closed()
    old = "a plain string from `export`" if run.history.activities else "a request with `customer`"
    expect(
        ending.status == "completed",
        "old-payload-unread",
        f"The run failed on {old}, which older runs have in their histories.",
        "Let the model read the old form as well as the new.",
        at=Definition("Document" if run.history.activities else "Request"),
    )
    request, document = REQUEST | {"due": None}, {"text": "hi", "key": None}
    expect_steps(run, activity("export", request), activity("publish", document))


async def publish_a_short_text(lab: Lab) -> Run:
    lab.state(statements.Archive).text = "coffee, 3.50"
    run = await start(lab)
    await run.result()
    return run


@check(task=3, points=1, replays=True, promises=[7])
async def test_replays(lab: Lab) -> None:
    lab.use_converter("converter")
    await lab.replay_recorded()
    await publish_a_short_text(lab)
    await lab.replay()


published = recording("published")(publish_a_short_text)
