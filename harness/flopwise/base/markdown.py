"""Markdown in which names and messages from users' files stay text."""

import re

from flopwise.base.words import one_line

# GitHub refuses a comment of more than 65,536 characters.
_PART_CHARACTERS = 15_000


def code(text: str, *, in_table: bool = False) -> str:
    """A code span, in which no link, mention or tag is live."""
    text = one_line(text)
    if in_table:
        # A backslash before the bar would undo its escape, in some renderers.
        text = re.sub(r"\\(?=\|)", r"\\ ", text).replace("|", r"\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    pad = " " if "`" in text or not text else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def shortened(lines: list[str]) -> list[str]:
    room = _PART_CHARACTERS
    for number, line in enumerate(lines):
        if (room := room - len(line) - 1) < 0:
            return [*lines[:number], "", f"And {len(lines) - number} more: see the JSON output."]
    return lines
