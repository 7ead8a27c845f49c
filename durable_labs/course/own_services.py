"""The services that a course defines for itself, as modules in its `services/` folder."""

import importlib
import sys
from pathlib import Path

from durable_labs.text import decode

PACKAGE = "services"


def service_files(root: Path) -> list[Path]:
    return sorted((root / PACKAGE).glob("*.py"))


def allow_import(root: Path) -> None:
    """Let graders and answers in this process say `from services import ...`."""
    if service_files(root) and str(root) not in sys.path:
        sys.path.append(str(root))


def import_own_services(root: Path) -> dict[str, tuple[str, str]]:
    """The path and text of each module, by name, for a process that cannot see the course."""
    allow_import(root)
    modules = {}
    for path in service_files(root):
        name = PACKAGE if path.stem == "__init__" else f"{PACKAGE}.{path.stem}"
        importlib.import_module(name)
        modules[name] = str(path), decode(path.read_bytes())
    if modules:
        modules.setdefault(PACKAGE, (str(root / PACKAGE / "__init__.py"), ""))
    return modules
