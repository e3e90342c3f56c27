"""Takes out of free text what a shared result file must not hold."""

import contextlib
import getpass
import re
import socket

# A slash that starts a word or follows a compiler's flag. Case names and units have neither.
_PATH = re.compile(r"""(?:(?<![\w)\]>/%])|(?<=-[ILB])|(?<=-isystem))(?:~|\.{1,2})?/[^\s'",;:)]+""")
_QUOTED_PATH = re.compile(r"""(['"])~?/.*?\1""")
_GPU_UUID = re.compile(r"(?:GPU-|MIG-)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# How MPI libraries name a rank's node, which need not be this one.
_NODE = re.compile(r"(?<=\[)[\w.-]+(?=:\d+)|(?<=on node )[\w.-]+|(?<=Local host: )\s*[\w.-]+")


def without_paths(text: str) -> str:
    return _PATH.sub("<path>", _QUOTED_PATH.sub("<path>", text))


def scrub(text: str) -> str:
    """`text` without paths, GPU UUIDs, and the names of hosts and of the user."""
    text = _NODE.sub("<host>", _GPU_UUID.sub("<uuid>", without_paths(text)))
    host = socket.gethostname()
    names = {host: "<host>", host.partition(".")[0]: "<host>"}
    with contextlib.suppress(KeyError, OSError):
        names[getpass.getuser()] = "<user>"
    for name, mask in names.items():
        if name:
            text = re.sub(rf"(?<![A-Za-z0-9<]){re.escape(name)}(?![A-Za-z0-9])", mask, text)
    return text
