import asyncio
import copy
import dataclasses
import email.utils
import inspect
import io
import json
import logging.handlers
import os
import random
import statistics
import time
import traceback
import uuid
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from temporalio import workflow

from durable_labs.host.judge_calls import JudgeCalls

UNSEEDED = random.Random()


@dataclasses.dataclass
class Point:
    x: int = 0


class Formatter(logging.Formatter):
    converter = time.gmtime


def seeded_later():
    generator = random.Random()
    generator.seed(0)
    return generator.random()


PROBES = {
    "gmtime": lambda: time.gmtime(),
    "gmtime of None": lambda: time.gmtime(None),
    "strftime": lambda: time.strftime("%Y"),
    "ctime": lambda: time.ctime(),
    "asctime": lambda: time.asctime(),
    "a library's clock": lambda: email.utils.formatdate(),
    "a library's localtime": lambda: email.utils.time.localtime(),
    "unseeded": lambda: random.Random().random(),
    "seeded with None": lambda: random.Random(None).randrange(9),
    "unseeded on import": lambda: UNSEEDED.choice("abc"),
    "SystemRandom": lambda: random.SystemRandom().random(),
    "a library's random": lambda: statistics.random.randint(1, 9),
    "a library's urandom": lambda: email.utils.os.urandom(1),
    "in environ": lambda: "HOME" in os.environ,
    "environ listed": lambda: list(os.environ),
    "a library's getenv": lambda: email.utils.os.getenv("HOME"),
    "io.open": lambda: io.open(os.devnull).close(),  # noqa: UP020
    "stat": lambda: os.stat("."),  # noqa: PTH116
    "to_thread": lambda: asyncio.to_thread(int),
    "seeded": lambda: random.Random(0).sample(range(9), 3),
    "seeded later": seeded_later,
    "copied generator": lambda: copy.deepcopy(workflow.random()).random(),
    "workflow's own": lambda: (workflow.random().gauss(), workflow.uuid4(), workflow.time()),
    "named UUID": lambda: uuid.uuid5(uuid.NAMESPACE_DNS, "a"),
    "given a time": lambda: (time.strftime("%Y", time.gmtime(0)), time.ctime(0)),
    "kept by a class": lambda: Formatter().converter(0),
    "formatting": lambda: (f"{workflow.now():%F}", json.dumps([1]), Path("a").suffix),
    "parsing": lambda: datetime.strptime("2030", "%Y"),
    "logging": lambda: workflow.logger.warning("hello", stack_info=True),
    "printing": lambda: print(traceback.format_stack()[-1]),
    "dataclasses": lambda: dataclasses.asdict(dataclasses.replace(Point(), x=1)),
    "late import": lambda: __import__("colorsys"),
}


async def mistakes_of(probe):
    reported, judge = [], JudgeCalls.installed
    judge.report = reported.append
    try:
        with suppress(NotImplementedError, PermissionError):
            if inspect.isawaitable(result := probe()):
                await result
    finally:
        del judge.report
    return sorted({finding.code for finding in reported})


@workflow.defn
class Probes:
    @workflow.run
    async def run(self) -> dict[str, list[str]]:
        return {name: await mistakes_of(probe) for name, probe in PROBES.items()}


@workflow.defn
class Dialler:
    @workflow.run
    async def run(self, port: int) -> list[str]:
        return await mistakes_of(logging.handlers.SocketHandler("127.0.0.1", port).makeSocket)
