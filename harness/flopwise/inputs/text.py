"""Reads a file as people save it: compressed or not, in any common encoding and line ending."""

import bz2
import contextlib
import gzip
import io
import lzma
import os
import stat
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flopwise.base.errors import InputError
from flopwise.base.files import error_at, to_text

# Scientific text shrinks 5 to 30 times. What grows far beyond that is built to fill the memory.
MAX_EXPANSION = 200
ALWAYS_EXPANDED_BYTES = 128 << 20

_BLOCK_BYTES, _HEAD_BYTES = 1 << 24, 1 << 13
# What copying from a web page or a PDF leaves behind, and the end-of-file mark of DOS.
_PLAIN_CHARACTERS = {"\ufeff": "", "\u200b": "", "\u00a0": " ", "\u2212": "-", "\x1a": ""}


def quoted(text: bytes, limit: int = 40) -> str:
    """A piece of a file, made short and safe for a terminal."""
    shown = text.strip()
    return ascii(shown[:limit].decode("latin-1") + ("..." if len(shown) > limit else ""))


def read_text(path: Path) -> str:
    """The file's text, with LF line ends."""
    return decode(path, read_bytes(path))


def read_head(path: Path) -> str:
    """The first pages, enough to tell what the file is. Empty if they are not text."""
    with contextlib.suppress(OSError, EOFError, zlib.error, lzma.LZMAError, InputError):
        with path.open("rb") as stream:
            _, opener = _packing(stream.read(16))
        with opener(path) if opener else path.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
        return decode(path, head)
    return ""


def read_bytes(path: Path) -> bytes:
    """The file's contents, unpacked if they are gzip, bzip2 or xz, whatever the file's name."""
    limit_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 3
    too_big = f"the file is over {limit_bytes >> 20} MiB, a third of this machine's memory"
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise error_at(path, None, "this is a folder, not a file")
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode)):
            raise error_at(path, None, "this is not a regular file")
        if status.st_size > limit_bytes:
            raise error_at(path, None, too_big)
        with path.open("rb") as stream:
            data = _read_at_most(stream, limit_bytes)
    except OSError as error:
        raise error_at(path, None, f"cannot read the file: {error.strerror}") from error
    if data is None:
        raise error_at(path, None, too_big)
    return _unpack(path, data, limit_bytes)


def decode(path: Path, data: bytes) -> str:
    """Text with LF line ends and plain characters."""
    text = to_text(path, data)
    for character, plain in _PLAIN_CHARACTERS.items():
        text = text.replace(character, plain)
    if "\r" in text:
        # CR CR LF is what a second conversion to Windows line ends makes.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if (null := text.find("\0")) >= 0:
        line = text.count("\n", 0, null) + 1
        raise error_at(path, line, "a NUL byte: the file is not text, or it is damaged")
    if not text or text.isspace():
        raise error_at(path, None, "the file is empty")
    return text


def _read_at_most(stream: io.BufferedIOBase, limit_bytes: int) -> bytes | None:
    """The whole stream, or None as soon as it proves longer than the limit."""
    contents = io.BytesIO()
    while block := stream.read(_BLOCK_BYTES):
        if contents.tell() + len(block) > limit_bytes:
            return None
        contents.write(block)
    return contents.getvalue()


def _packing(data: bytes) -> tuple[str, Callable[[Any], io.BufferedIOBase] | None]:
    if data.startswith(b"\x1f\x8b"):
        return "gzip", gzip.open
    if data.startswith(b"BZh") and data[4:10] == b"1AY&SY":
        return "bzip2", bz2.open
    return ("xz", lzma.open) if data.startswith(b"\xfd7zXZ\0") else ("", None)


def _unpack(path: Path, data: bytes, limit_bytes: int) -> bytes:
    if data.startswith(b"PK\x03\x04"):
        raise error_at(path, None, "this is a zip archive: unpack it first")
    name, opener = _packing(data)
    if not opener:
        return data
    limit_bytes = min(limit_bytes, max(ALWAYS_EXPANDED_BYTES, MAX_EXPANSION * len(data)))
    try:
        with opener(io.BytesIO(data)) as stream:
            unpacked = _read_at_most(stream, limit_bytes)
    except EOFError as error:
        raise error_at(path, None, f"the {name} data is cut off") from error
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise error_at(path, None, f"the {name} data is damaged: {error}") from error
    if unpacked is None:
        cause = (
            f"{len(data):,} bytes of {name} data expand past the limit of {limit_bytes >> 20} MiB; "
            "if the file really is that large, unpack it first"
        )
        raise error_at(path, None, cause)
    return unpacked
