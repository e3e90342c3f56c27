"""The `context` of a new result file: what was run, built how, and on what."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from flopwise.base import locations
from flopwise.launch import nvml, sharing
from flopwise.results import privacy
from flopwise.results.file import FORMAT

# Enough to tell one card from another, and nothing that identifies it.
_PRIVATE_GPU_FIELDS = ("uuid", "pci_bus_id")


def new_context(description: Mapping[str, Any]) -> dict[str, Any]:
    """`description` is a binary's answer to `--describe`."""
    gpus = description["gpus"]
    build = description["build"]
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "executable": "flopwise",
        "num_cpus": description["cpu"].get("hardware_threads"),
        # Readers of Google Benchmark's files insist on the field. The size is under `cpu`.
        "caches": [],
        "json_schema_version": 1,
        "flopwise": {
            "format": FORMAT,
            "complete": False,
            "commit": locations.commit(),
            "build": {**build, "flags": privacy.scrub(build.get("flags", ""))},
            "cpu": description["cpu"],
            "gpus": [_public_gpu(gpu) for gpu in gpus],
            "gpu_unavailable": privacy.scrub(description.get("gpu_unavailable", "")),
            "driver": nvml.driver_version() if gpus else "",
            "cuda_driver": description.get("cuda_driver", ""),
            # After the first comma, Open MPI names the user and host that built it.
            "mpi": privacy.scrub(description.get("mpi", "").split(",")[0].split("\n")[0]),
            "mps": bool(gpus) and sharing.mps_in_use(),
            "partial_gpu": sharing.part_of_card([gpu["name"] for gpu in gpus]),
            "topology": {"gpu_links": nvml.links([gpu.get("uuid", "") for gpu in gpus])},
            "run": {},
            "workloads": {},
            "supporting_rows": [],
        },
    }


def _public_gpu(gpu: Mapping[str, Any]) -> dict[str, Any]:
    public = {name: value for name, value in gpu.items() if name not in _PRIVATE_GPU_FIELDS}
    public |= nvml.settings(gpu.get("uuid", ""))
    return {**public, "name": sharing.name_of(gpu), "reported_name": gpu["name"]}
