"""The finding codes that a course declares, in a findings.toml beside each track's graders."""

import tomllib
from pathlib import Path

from durable_labs.errors import UsageError
from durable_labs.files import show_path
from durable_labs.model.causes import causes


def declared_codes(root: Path) -> dict[str, str]:
    """What to try, by code. Each is declared once, and none is one of the engine's."""
    codes: dict[str, str] = {}
    for path in sorted(root.glob("graders/*/*findings.toml")):
        try:
            declared = tomllib.loads(path.read_text("utf-8"))
        except tomllib.TOMLDecodeError as error:
            raise UsageError(f"{show_path(path)} is not TOML: {error}") from None
        for code in sorted(declared.keys() & {*codes, *causes()}):
            raise UsageError(f"{show_path(path)} declares `{code}`, which is declared already.")
        codes |= declared
    return codes
