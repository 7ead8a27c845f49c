"""The life of a process that runs someone's code. However it ends, it leaves its stack."""

import asyncio
import faulthandler
import os
import signal
import traceback
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn

from durable_labs.sdk import runtime
from durable_labs.text import describe, shorten

STACK_SIGNAL = signal.SIGUSR1
"""Makes it write its stack, even from a loop in C."""
RAISED = "\nRaised "


def run(main: Callable[[], Coroutine[Any, Any, None]], stacks: int) -> NoReturn:
    """Stacks are written to this descriptor, innermost frame first."""
    leave = os._exit

    def dump_and_leave(status: int) -> NoReturn:
        faulthandler.dump_traceback(stacks)
        leave(status)

    os._exit = dump_and_leave
    faulthandler.enable(stacks)
    faulthandler.register(STACK_SIGNAL, stacks)
    runtime.use_by_default()
    try:
        # Not asyncio.run: it would wait for the code's tasks to agree to stop.
        asyncio.new_event_loop().run_until_complete(main())
    except BaseException as error:
        frames = traceback.format_list(traceback.extract_tb(error.__traceback__)[::-1])
        os.write(stacks, "".join([*frames, RAISED, shorten(describe(error))]).encode())
    leave(1)
