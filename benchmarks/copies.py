"""How many separately written right answers the class page sets side by side, and how many copies.

Usage: copies.py [FOLDER...]. The answers are each lab's solution and right variants, and any
`right_*.py` in a folder named for a lab, such as `205/`, under plain_answers/ or those folders.
"""

import sys
import time
from collections import Counter
from itertools import combinations
from pathlib import Path

from timing import ROOT

from durable_labs.classroom.copies import find_matches
from durable_labs.classroom.people import Person, Student
from durable_labs.course import Course, stubs

sys.path.insert(0, str(ROOT / "tests"))
from disguises import padded, reformatted, renamed, reordered


def right_answers(lab, folders):
    """A file elsewhere that has a variant's name is that variant, and counts once."""
    variants = sorted(lab.variants.glob("right_*.py"))
    others = [
        path
        for folder in folders
        for path in sorted(folder.rglob("right_*.py"))
        if path.parent.name.removeprefix("lab").startswith(lab.id)
        and not (lab.variants / path.name).exists()
    ]
    return [lab.solution, *variants, *others]


def matches(lab, *sources):
    return find_matches(lab, [(Student(Person(str(n))), it) for n, it in enumerate(sources)])


def main():
    labs = Course(ROOT).labs
    folders = [ROOT / "benchmarks" / "plain_answers", *map(Path, sys.argv[1:])]
    pairs = shown = answers = 0
    caught, missed = Counter(), Counter()
    for lab in labs:
        sources = {path: path.read_text() for path in right_answers(lab, folders)}
        for first, second in combinations(sources, 2):
            pairs += 1
            for match in matches(lab, sources[first], sources[second]):
                shown += 1
                print(f"{lab.id}: {match.similarity:.0%} of {match.size}  {first}  {second}")
        for source in sources.values():
            answers += 1
            with_new_names = renamed(source, stubs.pristine(lab))
            copies = {
                "reformatted": reformatted(source),
                "renamed": with_new_names,
                "renamed and reordered": reordered(with_new_names),
                "renamed, with a line added": padded(with_new_names),
            }
            found = {how for how, copy in copies.items() if matches(lab, source, copy)}
            caught.update(found)
            missed[lab.id] += "renamed" not in found
    print(f"Separately written: {shown} of {pairs} pairs shown")
    for how, count in caught.most_common():
        print(f"Copies, {how}: {count} of {answers} shown")
    print("Renamed copies not shown, by lab:", dict(+missed))

    lab = Course(ROOT).one("205")
    sources = [path.read_text() for path in right_answers(lab, folders)]
    students = [f"{sources[n % len(sources)]}\nLIMIT = {n}\n" for n in range(2000)]
    began = time.process_time()
    matches(lab, *students)
    print(f"2,000 different answers to lab 205: {time.process_time() - began:.1f} s of CPU time")


if __name__ == "__main__":
    main()
