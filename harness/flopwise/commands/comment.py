"""`flopwise comment`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from flopwise.base.errors import InputError
from flopwise.commands import options
from flopwise.results.verdict_files import MARKDOWN_HEADING

_MOST_BYTES = 2**18


def comment(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `gate --markdown` wrote.")],
    key: Annotated[str, options.text("NAME", "Tells apart several gates of one request.")] = "",
) -> None:
    """In CI: put a gate's verdict in one comment on the pull or merge request."""
    from flopwise.base.files import read_small, to_text
    from flopwise.gate.comment import post

    # The request's own code has run by now, and may have made the file a link to a secret.
    if not (markdown := to_text(file, read_small(file, _MOST_BYTES))).startswith(MARKDOWN_HEADING):
        raise InputError(f"{file} was not written by `gate --markdown`, so it is not posted")
    print(post(markdown, key, os.environ))
