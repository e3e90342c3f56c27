"""The model's messages against those that the kernels hand to MPI."""

import math
import os
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest

from flopwise.launch.placement import job_environment
from flopwise.models.kernels import model_of
from flopwise.models.load import ScalingQuery

RANKS = [int(n) for n in os.environ.get("FLOPWISE_TEST_RANKS", "2 9").split()]
ITERATIONS = 10
# Logs each rank's sends, and the barrier that starts a timed run.
SPY = r"""
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
static FILE* own(void) {
  static FILE* file;
  return file ? file : (file = fopen(getenv("OMPI_COMM_WORLD_RANK"), "w"));
}
int MPI_Barrier(MPI_Comm comm) { fputs("barrier\n", own()); return PMPI_Barrier(comm); }
int MPI_Isend(const void* data, int bytes, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request* request) {
  fprintf(own(), "%d %d\n", peer, bytes);
  return PMPI_Isend(data, bytes, type, peer, tag, comm, request);
}
"""


@pytest.fixture(scope="module")
def spy(tmp_path_factory):
    if not (shutil.which("mpicc") and shutil.which("ompi_info")):
        pytest.skip("Open MPI's mpicc is not installed")
    library = tmp_path_factory.mktemp("spy") / "spy.so"
    command = ["mpicc", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
    subprocess.run(command, input=SPY, text=True, check=True)
    return library


@pytest.fixture
def really_sent(spy, bin_dir, tmp_path):
    """For each rank, the peer and size of every message of ITERATIONS timed iterations."""

    def run(case, ranks):
        program = bin_dir / f"flopwise-bench-{case.partition('/')[0]}"
        launch = ["mpirun", "--bind-to", "none", "-n", str(ranks), "-x", f"LD_PRELOAD={spy}"]
        done = subprocess.run(
            [*launch, program, "--threads", "1", "--turns", "--case", case],
            input=f"{ITERATIONS} {case}\n",
            env={**job_environment(), "OMPI_MCA_mpi_yield_when_idle": "1"},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert '"items_per_second"' in done.stdout, done.stdout + done.stderr
        logs = ((tmp_path / str(rank)).read_text().split("barrier\n")[-1] for rank in range(ranks))
        return [[tuple(map(int, line.split())) for line in log.splitlines()] for log in logs]

    return run


def modelled(row, ranks):
    load = model_of(row).load(ScalingQuery(one=row, ranks=ranks, weak=row.scaling == "weak"))
    sends = ([m for e in load.exchanges(rank) for m in e.sends] for rank in range(ranks))
    return [
        [(m.peer, m.bytes) for m in own if m.peer != rank]
        * math.ceil(ITERATIONS / load.steps_per_exchange)
        for rank, own in enumerate(sends)
    ]


@pytest.mark.parametrize("ranks", RANKS)
def test_halo_sends_exactly_what_the_model_says(h100, really_sent, ranks):
    name = "halo/128/fp64/cpu/ranks:{}"
    expected = modelled(h100[name.format(1)], ranks)
    assert all(expected)
    assert list(map(Counter, really_sent(name.format(ranks), ranks))) == list(
        map(Counter, expected)
    )


def test_a_deep_halo_sends_exactly_what_the_model_says(h100, really_sent):
    ranks = 4  # The fewest with neighbours across an edge.
    expected = modelled(replace(h100["halo/128/fp64/cpu/ranks:1"], options={"depth": "4"}), ranks)
    assert [len(own) for own in expected] == [3 * math.ceil(ITERATIONS / 4)] * ranks
    sent = really_sent(f"halo/128/fp64/cpu/ranks:{ranks}/depth:4", ranks)
    assert list(map(Counter, sent)) == list(map(Counter, expected))


@pytest.mark.parametrize("ranks", RANKS)
def test_pme_sends_as_many_messages_and_bytes_as_the_model_says(h100, really_sent, ranks):
    expected = modelled(h100["pme/jac/fp32/cpu/ranks:1"], ranks)
    sent = really_sent(f"pme/jac/fp32/cpu/ranks:{ranks}", ranks)
    worst = 0
    for own, model in zip(sent, expected, strict=True):
        assert Counter(peer for peer, _ in own) == Counter(peer for peer, _ in model)
        worst = max(worst, abs(sum(n for _, n in model) / sum(n for _, n in own) - 1))
    print(f"{ranks} ranks: bytes within {worst:.2%}", file=sys.stderr)
    # Only the atoms near a face are estimated: they are a fifth of the bytes, to a few percent.
    assert worst < 0.01


def test_the_avalanche_sends_nothing_while_it_is_timed(h100, really_sent):
    name = "avalanche/argon/fp32/cpu/ranks:{}/electrons:1000"
    assert really_sent(name.format(2), 2) == modelled(h100[name.format(1)], 2) == [[], []]
