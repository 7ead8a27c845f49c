"""A process that undoes a project's codec on histories, in the project's own interpreter."""

import asyncio
import sys
import traceback
from pathlib import Path

from durable_labs.history.decoding import decode_history
from durable_labs.history.packing import PackedHistory, pack, unpack
from durable_labs.processes.link import Link
from durable_labs.processes.start import parent_socket
from durable_labs.replay import project
from durable_labs.replay.model import Setup


async def serve(link: Link) -> None:
    fields, histories = link.receive()
    setup = Setup(*fields)
    sys.path[:] = [str(Path.cwd()), *sys.path, *setup.import_from]
    try:
        converter = project.load_converter(setup.data_converter, setup.codec)
    except (Exception, SystemExit) as error:
        why = project.explain_load(error)
        link.send({"kind": "refused" if why else "failed", "text": why or traceback.format_exc()})
        return
    for packed in histories:
        history = unpack(PackedHistory(*packed))
        notes = await decode_history(history, converter, setup.namespace)
        link.send({"kind": "decoded", "history": pack(history), "notes": notes})


if __name__ == "__main__":
    asyncio.run(serve(Link(parent_socket())))
