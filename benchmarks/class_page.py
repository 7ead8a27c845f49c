"""Time a class page of 2,000 students in Chromium: opening it, and sorting it."""

import random
import sys
import tempfile
from pathlib import Path

from timing import ROOT

sys.path.insert(0, str(ROOT / "tests"))

from browser import ask
from test_class_page import TABLE, class_page, outcome

SCRIPT = """const drawn = () => (box(all('tr').at(-1)), performance.now()), opened = drawn();
    sort('Score');
    return [opened, drawn() - opened]"""

if __name__ == "__main__":
    chance = random.Random(0)
    outcomes = [outcome(f"S {n:04}", *["passed"] * chance.randrange(5)) for n in range(2000)]
    with tempfile.TemporaryDirectory() as folder:
        opening, sorting = ask(class_page(Path(folder), outcomes), TABLE + SCRIPT)
    print(f"It opens in {opening / 1000:.2f} s, and sorts in {sorting / 1000:.2f} s.")
