"""`fleet --run`, with fake binaries and stand-ins for Slurm's programs."""

import json
import os
import re
import socket

import pytest

from flopwise.running.fleet import FLEET_CASES

# The second node has lost its GPUs.
SRUN = """#!/bin/sh
while [ "${1#--}" != "$1" ]; do shift; done
for node in n1 n3; do SLURMD_NODENAME=$node "$@"; done
FAKE_GPU= SLURMD_NODENAME=n2 "$@"
"""
GPUS = {"FAKE_GPU": "NVIDIA L4", "FAKE_GPUS": "2"}


@pytest.fixture
def allocation(fake):
    for name, script in {"srun": SRUN, "scontrol": "#!/bin/sh\necho n1 n2 n3\n"}.items():
        (fake.folder / name).write_text(script)
        (fake.folder / name).chmod(0o755)
    return {"PATH": f"{fake.folder}:{os.environ['PATH']}", "SLURM_JOB_NODELIST": "n[1-3]", **GPUS}


def test_its_cases_are_ones_that_a_gpu_has_run(h100_file):
    rows = json.loads(h100_file.read_text())["benchmarks"]
    names = {row["run_name"].removesuffix("/manual_time") for row in rows}
    kernels = sorted(name.partition("/")[0] for name in names if re.search(FLEET_CASES, name))
    assert kernels == ["avalanche", *["ceiling"] * 5, "halo", "halo", "pme", "pme"]


def test_each_gpu_of_this_machine_gets_a_file_without_the_host_s_name(fake):
    done = fake.command("fleet", "--run", "--json", **GPUS)
    host = socket.gethostname().partition(".")[0]
    gpus = json.loads(done.stdout)["gpus"]
    assert (done.returncode, [gpu["node"] for gpu in gpus]) == (0, [f"{host}-gpu{n}" for n in "01"])
    devices = {launch[launch.index("--device") + 1] for launch in fake.log("launches")}
    assert devices == {"0", "1"}
    assert host not in (fake.folder / gpus[0]["files"][0]).read_text()


def test_an_allocation_with_a_slow_gpu_and_a_node_without_any(fake, allocation):
    done = fake.command("fleet", "--run", "--json", FAKE_LAME="n3 1", **allocation)
    found = {(f["node"], f["verdict"]) for f in json.loads(done.stdout)["findings"]}
    assert (done.returncode, found) == (1, {("n3-gpu1", "slow"), ("n2", "missing")})


def test_a_gpu_that_slurm_gave_and_the_driver_lacks(fake):
    done = fake.command("fleet", "--run", "--json", SLURM_GPUS_ON_NODE="3", **GPUS)
    (found,) = json.loads(done.stdout)["findings"]
    assert (found["node"][-5:], found["verdict"]) == ("-gpu2", "missing")


def test_it_refuses_to_measure_only_some_or_none(fake, allocation):
    by_task = fake.command("fleet", "--run", SLURM_GPUS_PER_TASK="1", **allocation)
    without = fake.command("fleet", "--run")
    assert (by_task.returncode, without.returncode) == (2, 2)
    assert "--gpus-per-node" in by_task.stderr
    assert "no GPU" in without.stderr


def test_a_run_keeps_its_label(fake):
    fake.run("--ranks", 1, "--label", "rack 3", **GPUS)
    (gpu,) = json.loads(fake.command("fleet", fake.output, "--json").stdout)["gpus"]
    assert gpu["node"] == "rack 3"
