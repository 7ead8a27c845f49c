"""Which of the files that someone hands in can be their answers."""

import re
from collections.abc import Collection

# What browsers, file managers, editors and Canvas add to a file's name.
_ADDED = re.compile(
    r"( ?\(\d+\)| \d+|( -)? copy|-\d+|-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})*"
    r"\.py(\.py|\.txt)?"
)
_STEM = re.compile(r"\w*")
_NUMBERS = re.compile(r"(?:^|(?<![a-z])lab[ _-]?)(\d{3}(?:[ _+&-]\d{3})*)(?!\d)")
_TOOLS = {"__MACOSX", "__pycache__", "node_modules", "site-packages"}
_KIT = {"solutions", "graders", "services", "durable_labs", "benchmarks", "docs", "tests"}
_VENV = {"bin", "include", "lib", "lib64", "scripts", "share"}


def original_name(name: str) -> str:
    """`Lab103_signal (1).py` is a copy of `lab103_signal.py`."""
    rest = _STEM.sub("", name.lower(), count=1)
    return name.lower().removesuffix(rest) + ".py" if _ADDED.fullmatch(rest) else name


def lab_numbers(name: str) -> set[str]:
    """The labs that a name speaks of, as `Lab 103.ipynb` and `ann_lab103.py` speak of 103."""
    return set(re.findall(r"\d{3}", " ".join(_NUMBERS.findall(name.lower()))))


def answered_lab(name: str) -> str | None:
    """The number of the one lab that a Python file of this name answers."""
    numbers = lab_numbers(name)
    is_python = name.lower().endswith((".py", ".py.txt"))
    if is_python and len(numbers) == 1 and not name.startswith("test_"):
        return numbers.pop()
    return None


def is_not_work(name: str, beside: Collection[str]) -> bool:
    """Whether to pass over a file or folder, given the names in the folder that holds it."""
    if name in _KIT:  # What comes with a copy of the kit is not its owner's work.
        return "exercises" in beside
    in_venv = "pyvenv.cfg" in beside and name.lower() in _VENV
    return name.startswith(".") or name in _TOOLS or in_venv
