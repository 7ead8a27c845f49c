from itertools import accumulate

from lab701_deployment import Deployment, builds_of
from temporalio.api.enums.v1 import VersioningBehavior

from durable_labs.judge import (
    Definition,
    History,
    Lab,
    Run,
    check,
    expect,
    promise,
    recording,
    show,
)
from durable_labs.services import notices

OLD, NEW, NEXT = "b-9", "b-10", "a-11"
"""Their names do not sort by age."""


async def deployed(lab: Lab, *builds: str) -> Deployment:
    shop = Deployment(lab)
    await shop.start(*builds)
    return shop


async def parked(lab: Lab, workflow: str, *args: int, id: str = "") -> Run:
    run = await lab.start(workflow, *args, id=id or workflow.removesuffix("Workflow").lower())
    await run.parked()
    return run


@check(task=1, points=3, promises=[1, 2], dev_server=True)
async def test_pins_a_checkout_and_moves_a_warranty(lab: Lab) -> None:
    shop = await deployed(lab, OLD, NEW)
    checkout, warranty = (
        await parked(lab, "CheckoutWorkflow"),
        await parked(lab, "WarrantyWorkflow"),
    )
    await shop.make_current(NEW)
    await checkout.signal("pay")
    await warranty.signal("claim")

    with promise(2):
        await checkout.result()
        await warranty.result()
        expect(
            builds_of(checkout.history) == [OLD],
            "not-pinned",
            f"A checkout started on build {OLD}. Once {NEW} was current, that build replayed it "
            "and carried it on. Any change to its code would have wedged it.",
            "Choose the behaviour that keeps a run on its build.",
            at=Definition("CheckoutWorkflow"),
        )
        expect(
            builds_of(warranty.history) == [OLD, NEW],
            "not-upgraded",
            f"{NEW} became current, and a warranty still ran on {OLD}. "
            "That build could not be retired for years.",
            "Choose the behaviour that moves a run to the current build.",
            at=Definition("WarrantyWorkflow"),
        )


def tell_routing(current: str, ramping: str, percent: float) -> str:
    ramp = f"{ramping or 'unversioned workers'} ramping at {percent:g}%"
    return f"{current or 'no build'} current and {ramp if ramping or percent else 'no ramp'}"


async def expect_routing(
    lab: Lab, shop: Deployment, call: tuple[str | float, ...], due: tuple[str, str, float], fix: str
) -> None:
    name, args = str(call[0]), call[1:]
    before = await shop.routing()
    await lab.call(name, lab.client, *args)
    after = await shop.routing()
    expect(
        after == due,
        "wrong-routing",
        f"With {tell_routing(*before)}, `{name}(client, {', '.join(map(show, args))})` left "
        f"{tell_routing(*after)}. It should leave {tell_routing(*due)}.",
        fix,
        at=Definition(name),
    )


@check(task=2, points=2, promises=[3], dev_server=True)
async def test_ramps_a_build_and_promotes_it(lab: Lab) -> None:
    shop = await deployed(lab, OLD, NEW)
    fix = "Set the ramping version alone, with the percentage as it is given, from 0 to 100."
    for percent in (0.5, 100):
        await expect_routing(lab, shop, ("ramp", NEW, percent), (OLD, NEW, percent), fix)
    fix = "Set the current version to the build that is given. That ends a ramp to it."
    await expect_routing(lab, shop, ("promote", NEW), (NEW, "", 0), fix)
    await expect_routing(lab, shop, ("promote", OLD), (OLD, "", 0), fix)


@check(task=2, points=2, promises=[4], dev_server=True)
async def test_rolls_back_from_a_ramp_or_a_promotion(lab: Lab) -> None:
    shop = await deployed(lab, OLD, NEW, NEXT)
    fix = "A rollback sets both: the current version, and a ramp to no build at 0%."

    async def roll_back() -> None:
        await expect_routing(lab, shop, ("roll_back", OLD), (OLD, "", 0), fix)

    await shop.ramp(NEW, 25)
    await roll_back()
    await shop.make_current(NEW)
    await roll_back()
    await shop.make_current(NEW)
    await shop.ramp(NEXT, 10)
    await roll_back()
    await roll_back()


def is_pinned(history: History) -> bool:
    tasks = (event.workflow_task_completed_event_attributes for event in history.events)
    behaviours = {task.versioning_behavior for task in tasks}
    return VersioningBehavior.VERSIONING_BEHAVIOR_AUTO_UPGRADE not in behaviours


def expect_runs_on(account: Run, due: list[str], when: str) -> None:
    runs = account.histories
    expect(
        all(map(is_pinned, runs)),
        "not-pinned",
        "The account auto-upgrades, so a new build would replay a run that an old one began.",
        "Pin it, and let it change builds only between runs.",
        at=Definition("AccountWorkflow"),
        promise=5,
    )
    builds = [build for run in runs for build in builds_of(run)]
    if len(runs) > len(due):
        code, fix = "needless-run", "Continue as new only when the target version has changed."
    elif len(runs) < len(due):
        code, fix = "not-upgraded", "After the deposits, ask whether the target has changed."
    else:
        code = "still-pinned"
        fix = "A new run inherits the pin, unless `initial_versioning_behavior` says otherwise."
    expect(
        builds == due,
        code,
        f"{when}, the account's runs were on {', '.join(builds)}. "
        f"They should be on {', '.join(due)}.",
        fix,
        at=Definition("AccountWorkflow"),
        promise=5,
    )


@check(task=3, points=3, promises=[5, 6], dev_server=True)
async def test_upgrades_an_account_between_runs(lab: Lab) -> None:
    shop = await deployed(lab, OLD, NEW)
    account = await parked(lab, "AccountWorkflow", 100)
    amounts = [100]

    async def deposit(*cents: int, close: bool = False) -> None:
        """All but the first arrive while that is being told."""
        slow = lab.hold("tell")
        for amount in cents:
            amounts.append(amount)
            await account.signal("deposit", amount)
            await account.quiet()
        if close:
            await account.signal("close")
            await account.quiet()
        slow.release()
        await account.quiet()
        told = [notice.text for notice in lab.state(notices.Board).posted]
        due = [f"Your balance is {balance}" for balance in accumulate(amounts)][1:]
        expect(
            told == due,
            "lost-at-continue-as-new",
            f"After deposits of {show(amounts[1:])} into 100, the customer was told "
            f"{show([text.rpartition(' ')[2] for text in told])}.",
            "Continue as new only when no deposit waits, and pass the balance on.",
            at=Definition("AccountWorkflow"),
            promise=6,
        )

    with promise(5):
        await deposit(1)
        expect_runs_on(account, [OLD], f"After a deposit, with {OLD} still current")
        await shop.make_current(NEW)
        await deposit(20, 20, 300)
        expect_runs_on(account, [OLD, NEW], f"After {NEW} became current and deposits came")
        await deposit(4)
        expect_runs_on(account, [OLD, NEW], "After one more deposit")

    await shop.make_current(OLD)
    with promise(6):
        await deposit(50, close=True)
        await account.ends(
            "lost-at-continue-as-new",
            "`close` came during a deposit, just before an upgrade, and the account stayed open.",
            "The next run never hears of a signal that this one took. Close before you upgrade.",
        )
        await account.returns(sum(amounts))
    await lab.replay()


@check(
    task=4,
    points=2,
    promises=[7],
    needs=[test_pins_a_checkout_and_moves_a_warranty],
    dev_server=True,
)
async def test_retires_only_a_drained_build(lab: Lab) -> None:
    shop = await deployed(lab, OLD, NEW, NEXT)

    async def expect_retirable(*statuses: str) -> None:
        builds = dict(zip((OLD, NEW, NEXT), statuses, strict=True))
        await shop.reaches(builds)
        listed = await lab.call("retirable", lab.client, returns=list[str])
        due = [build for build, status in builds.items() if status == "drained"]
        situation = ", ".join(f"{build} {status}" for build, status in builds.items())
        stranded = " A checkout is still pinned there." if builds[OLD] == "draining" else ""
        expect(
            sorted(listed) == sorted(due),
            "wrong-builds",
            f"With {situation}, `retirable` gave {show(listed)}, not {show(due)}."
            + (stranded if OLD in listed else ""),
            "List the build ID of each version whose status is drained, and of no other.",
            at=Definition("retirable"),
        )

    checkout = await parked(lab, "CheckoutWorkflow")
    await shop.lists_a_run_on(OLD)
    await shop.make_current(NEW)
    await expect_retirable("draining", "current", "inactive")
    await checkout.signal("pay")
    await checkout.result()
    await shop.make_current(NEXT)
    await expect_retirable("drained", "drained", "current")
    await shop.ramp(OLD, 5)
    await expect_retirable("ramping", "drained", "current")


@check(task=4, points=1, replays=True)
async def test_replays_a_warranty_from_an_older_build(lab: Lab) -> None:
    await lab.replay_recorded()


@recording("moved_warranty", dev_server=True)
async def moved_warranty(lab: Lab) -> Run:
    shop = await deployed(lab, OLD, NEW)
    warranty = await parked(lab, "WarrantyWorkflow")
    await shop.make_current(NEW)
    await warranty.signal("claim")
    await warranty.result()
    return warranty
