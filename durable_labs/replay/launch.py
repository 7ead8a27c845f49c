"""Run one of the kit's modules in a project's interpreter, where the kit is not installed.

It is started as a script, by any Python 3, and adds nothing but the kit's own package to what
that interpreter can import. Its parent's socket is standard input.
"""

import gc
import importlib.util
import json
import os
import re
import runpy
import sys
import traceback
from pathlib import Path

OLDEST_SDK = (1, 20)


def tell(parent: int, kind: str, text: str = "") -> None:
    os.write(parent, json.dumps({"kind": kind, "text": text}).encode() + b"\n")


def find_obstacle() -> str:
    try:
        import temporalio.service
    except ImportError as error:
        return f"{sys.executable} cannot import temporalio ({error}). Name another with --python."
    version = temporalio.service.__version__
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_SDK:
        needed = ".".join(map(str, OLDEST_SDK))
        return f"{sys.executable} has temporalio {version}, and this needs {needed} or later."
    return ""


def main() -> None:
    here = Path(__file__).resolve().parent
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != here]
    parent = os.dup(0)
    gc.disable()  # Importing makes many objects and little garbage.
    tell(parent, "loading")
    if obstacle := find_obstacle():
        tell(parent, "refused", obstacle)
        return
    spec = importlib.util.spec_from_file_location("durable_labs", here.parent / "__init__.py")
    assert spec and spec.loader
    sys.modules["durable_labs"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    try:
        runpy.run_module(sys.argv.pop(1), run_name="__main__")
    except Exception:
        tell(parent, "failed", traceback.format_exc())


if __name__ == "__main__":
    main()
