"""The bench binaries on their own, as docs/bench-binaries.md describes them."""

import json
import subprocess

import pytest

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n"]
BRIEF = ["--benchmark_min_time=0.002", "--benchmark_repetitions=2"]


@pytest.fixture
def halo(bin_dir):
    return str(bin_dir / "flopwise-bench-halo")


@pytest.fixture
def launch(flopwise_env):
    def run(*command, **variables):
        return subprocess.run(
            command,
            env={**flopwise_env, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )

    return run


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


@pytest.mark.parametrize("ranks", [1, 3])
def test_benchmark_out_is_strict_json_from_rank_zero_alone(launch, halo, tmp_path, ranks):
    out = tmp_path / "out.json"
    flags = [
        *BRIEF,
        "--benchmark_filter=halo/128/fp32/.pu/ranks:./manual",
        f"--benchmark_out={out}",
    ]
    done = launch(*MPIRUN, str(ranks), halo, *flags, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 0, done.stderr
    rows = json.loads(out.read_text(), parse_constant=refuse_constant)["benchmarks"]
    *measured, skipped = rows
    assert [row["run_type"] for row in measured] == ["iteration"] * 2 + ["aggregate"] * 4
    for row in measured[:2]:
        assert 0 < row["check_error"] <= row["check_limit"]
        cells = row["items_per_second"] * row["real_time"] * 1e-6
        assert cells == pytest.approx(ranks * 128**3)
        assert row["process_grid"] == f"1x1x{ranks}"
        assert row["transport"] == ("local" if ranks == 1 else "host")
    assert skipped["skipped"] is True
    assert "GPU" in skipped["skip_message"] or "CUDA" in skipped["skip_message"]


@pytest.mark.parametrize("ranks", [1, 2, 8, 12, 64])
@pytest.mark.parametrize("kernel", ["halo", "ceiling"])
def test_every_baseline_is_a_case(launch, bin_dir, kernel, ranks):
    done = launch(bin_dir / f"flopwise-bench-{kernel}", "--list", "--ranks", str(ranks))
    cases = json.loads(done.stdout)["cases"]
    names = {case["name"] for case in cases}
    assert len(names) == len(cases) > 0
    assert {case["baseline"] for case in cases} <= names | {""}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--transport", "pigeon"], "unknown transport 'pigeon'"),
        (["--suite", "huge"], "smoke|quick|full"),
        (["--case", "halo/7/fp32/cpu/ranks:1"], "there is no case"),
        (["--threads", "0"], "--threads"),
        (["--ranks", "2"], "2 ranks were asked for, but MPI counts 1"),
        (["--benchmark_filter=nothing"], "no case matches"),
        (["--benchmark_colour=red"], "--benchmark_colour"),
    ],
)
def test_bad_usage_names_its_cause(launch, halo, flags, cause):
    done = launch(halo, *flags)
    assert done.returncode == 2
    assert cause in done.stderr


@pytest.mark.parametrize("backend", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_a_deep_halo_is_timed_in_whole_passes_and_counts_what_it_moves(launch, halo, backend):
    case = f"halo/128/fp32/{backend}/ranks:1/depth:4"
    done = launch(halo, "--case", case, "--benchmark_format=json", *BRIEF)
    row = json.loads(done.stdout)["benchmarks"][0]
    assert row["iterations"] % 4 == 0
    assert row["check_error"] <= row["check_limit"]
    assert row["items_per_second"] * row["real_time"] * 1e-6 == pytest.approx(128**3)
    plain_bytes = 3 * 4
    assert plain_bytes / 4 < row["bytes_per_second"] / row["items_per_second"] < plain_bytes / 2


def test_one_failing_rank_ends_the_job_with_its_message(launch, halo):
    # Only rank 1 is not allowed to allocate its block.
    script = '[ "$OMPI_COMM_WORLD_RANK" = 1 ] && ulimit -d 2000000; exec "$@"'
    case = "halo/512/fp64/cpu/ranks:2"
    done = launch(*MPIRUN, "2", "sh", "-c", script, "sh", halo, "--threads", "1", "--case", case)
    assert done.returncode == 1
    assert f"flopwise: rank 1: {case}: out of host memory" in done.stderr


@pytest.mark.parametrize("kernel", ["avalanche", "ceiling", "halo", "pme"])
def test_no_check_passes_when_the_parallel_regions_do_not_run(launch, bin_dir, tmp_path, kernel):
    source, library = tmp_path / "empty.cpp", tmp_path / "empty.so"
    source.write_text('extern "C" void GOMP_parallel() {}')
    subprocess.run(["c++", "-shared", "-fPIC", source, "-o", library], check=True)
    flags = ["--suite", "smoke", "--benchmark_filter=/cpu/", "--benchmark_format=json", *BRIEF]
    done = launch(bin_dir / f"flopwise-bench-{kernel}", *flags, LD_PRELOAD=str(library))
    assert done.returncode == 1
    assert {row.get("error_occurred") for row in json.loads(done.stdout)["benchmarks"]} == {True}


@pytest.mark.gpu
@pytest.mark.parametrize("transport", ["staged", "mpi", "ipc", "nccl"])
def test_a_transport_is_used_or_refused_but_never_swapped(launch, halo, transport):
    flags = ["--stream", "--case", "halo/128/fp32/gpu/ranks:2", "--transport", transport]
    done = launch(*MPIRUN, "2", halo, *BRIEF, *flags)
    if done.returncode == 0:
        assert f'"transport":"{transport}"' in done.stdout
    else:
        assert done.returncode == 2
        assert f"transport {transport} cannot work here: " in done.stderr


@pytest.mark.gpu
def test_a_metered_case_gives_one_window_and_others_none(launch, halo):
    cases = [word for edge in (128, 512) for word in ("--case", f"halo/{edge}/fp32/gpu/ranks:1")]
    done = launch(halo, "--stream", "--meter=0.3", *BRIEF, *cases)
    events = [json.loads(line.removeprefix("@flopwise ")) for line in done.stdout.splitlines()]
    kinds = ["start", "timing", "rows", "start", "timing", "window", "rows"]
    assert [event["event"] for event in events] == kinds
    assert events[5]["seconds"] >= 0.3
