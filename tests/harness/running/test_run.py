"""`flopwise run`, on fake binaries whose timings and faults are known."""

import json
import signal
import socket

import pytest

FIRST, SECOND, THIRD = (f"toy/{name}/fp32/cpu/ranks:1" for name in ("first", "second", "third"))
ONE_RANK = ("--ranks", "1")
PQR = """CRYST1   30.000   30.000   30.000  90.00  90.00  90.00 P 1           1
ATOM      1  NA  ION     1       1.000   1.000   1.000  1.0000 1.0000
ATOM      2  CL  ION     2       5.000   5.000   5.000 -1.0000 1.0000
"""


def test_plain_run_takes_the_quick_suite_on_one_rank_and_then_two(fake):
    done = fake.run()
    assert done.returncode == 0, done.stderr
    cases = fake.cases()
    assert {THIRD, "toy/third/fp32/cpu/ranks:2"} <= cases.keys()
    assert not any("huge" in name for name in cases)
    assert cases["toy/first/fp32/gpu/ranks:2"]["skipped"] is True
    assert [launch[0] for launch in fake.log("launches")] == ["ceiling", "toy", "ceiling", "toy"]
    assert fake.document()["context"]["flopwise"]["complete"] is True
    assert "left)" in done.stderr
    assert "12 verified, 12 skipped, 0 failed." in done.stdout
    assert "no driver" in done.stdout


def test_rows_get_their_share_of_the_ceiling_and_their_exposed_cost(sample_run):
    row = sample_run.cases()[THIRD]
    assert row["ceiling_fraction"] == pytest.approx(0.25)
    assert row["exposed_seconds"] == pytest.approx(1e-3)
    assert row["baseline_fraction"] == pytest.approx(0.75)
    assert row["launch"] == 0
    lines = [line.split() for line in sample_run.done.stdout.splitlines()]
    assert [THIRD, "1.00", "ms", "75%"] in lines
    assert [THIRD, "4.00", "ms", "250", "M", "25%"] in [line[:6] for line in lines]


def test_the_file_names_the_machine_by_its_models_and_nothing_private(sample_run):
    about = sample_run.document()["context"]["flopwise"]
    assert about["gpus"][0]["name"] == "H100 SXM"
    assert sample_run.cases()["toy/first/fp32/gpu/ranks:1"]["gpu_name"] == "H100 SXM"
    assert sample_run.cases()[SECOND]["error_message"] == "cannot open <path> on <host>"
    assert about["mpi"] == "Open MPI v4.1.4"
    for secret in ("someone", "GPU-fake", socket.gethostname(), str(sample_run.folder)):
        assert secret not in sample_run.output.read_text()
    assert "/home/someone/x" in sample_run.done.stderr


def test_what_a_filter_leaves_out_is_measured_but_is_not_a_row(fake):
    done = fake.run(*ONE_RANK, "--filter", "third.*cpu/ranks:1$", "--repetitions", 3, "--json")
    assert list(fake.cases()) == [THIRD]
    assert fake.cases()[THIRD]["ceiling_fraction"] == pytest.approx(0.25)
    assert fake.cases()[THIRD]["baseline_fraction"] == pytest.approx(0.75)
    printed = json.loads(done.stdout)
    assert printed["result_file"] == str(fake.output)
    assert [row["run_type"] for row in printed["benchmarks"]] == ["iteration"] * 3 + ["aggregate"]
    supporting = {row["run_name"] for row in printed["context"]["flopwise"]["supporting_rows"]}
    assert supporting == {
        "ceiling/triad/fp32/cpu/ranks:1/manual_time",
        f"{THIRD}/exchange:none/manual_time",
    }


def test_ranks_that_were_asked_for_and_get_no_case_are_named(fake):
    done = fake.run(*ONE_RANK, "--ranks", 2, "--filter", "third.*cpu/ranks:1$")
    assert done.returncode == 0
    assert "On 2 ranks, no case of the" in done.stderr
    assert "On 1 ranks" not in done.stderr


def test_a_crash_a_hang_or_an_unchecked_answer_costs_only_its_own_case(fake):
    faults = {FIRST: "crash", SECOND: "stubborn", "exchange:none": "unchecked"}
    done = fake.run(*ONE_RANK, "--filter", "toy.*cpu", "--timeout", 3, faults=faults)
    assert done.returncode == 1
    cases = fake.cases()
    assert "signal 11" in cases[FIRST]["error_message"]
    assert "timed out after 3 s" in cases[SECOND]["error_message"]
    assert "not checked" in cases[f"{THIRD}/exchange:none"]["error_message"]
    assert cases[THIRD]["items_per_second"] == 250e6
    assert len(fake.log("hanging")) == 2
    assert not fake.strays()


def test_a_binary_that_cannot_start_fails_its_cases_in_one_launch(fake):
    done = fake.run(*ONE_RANK, faults={"launch toy": "crash"})
    assert done.returncode == 1
    assert "could not start" in fake.cases()[THIRD]["error_message"]
    assert len(fake.log("launches")) == 2


@pytest.mark.parametrize(("number", "ranks"), [(signal.SIGINT, 2), (signal.SIGTERM, 1)])
def test_a_signal_leaves_a_valid_file_that_resume_finishes(fake, number, ranks):
    arguments = ("--ranks", str(ranks), "--suite", "smoke", "--filter", "toy.*cpu")
    with fake.start_and_hang(*arguments, faults={"second": "hang"}, processes=ranks) as run:
        fake.wait_for(lambda: fake.output.exists() and fake.cases())
        run.send_signal(number)
        assert "--resume" in run.communicate()[1]
    assert run.returncode == 128 + number
    assert not fake.strays()
    first, second = (f"toy/{name}/fp32/cpu/ranks:{ranks}" for name in ("first", "second"))
    assert list(fake.cases()) == [first]
    assert fake.document()["context"]["flopwise"]["complete"] is False

    assert fake.run("--resume").returncode == 0
    assert fake.cases().keys() == {first, second}
    assert fake.cases()[second]["ceiling_fraction"] == pytest.approx(0.25)
    assert first not in fake.log("launches")[-1]


def test_the_binary_ends_even_if_flopwise_is_killed_outright(fake):
    with fake.start_and_hang(*ONE_RANK, faults={"triad": "hang"}, processes=1) as run:
        run.kill()
    fake.wait_for(lambda: not fake.strays())


def test_resume_tries_failed_cases_again_and_refuses_other_conditions(fake):
    assert fake.run(*ONE_RANK, "--resume", faults={FIRST: "die"}).returncode == 1
    before = fake.output.read_bytes()
    for arguments, variables, cause in [
        ((), {"FAKE_CPU": "Other"}, "this is Other"),
        ((), {"FAKE_HASH": "4567"}, "definition"),
        (("--threads", 3), {}, "without --threads"),
    ]:
        done = fake.run("--resume", *arguments, **variables)
        assert done.returncode == 2
        assert cause in done.stderr
    assert fake.output.read_bytes() == before
    assert fake.run("--resume").returncode == 0
    assert fake.cases()[FIRST]["items_per_second"] == 250e6


def test_an_earlier_result_file_is_kept_and_any_other_file_is_refused(fake, sample_run):
    fake.output.write_text("my notes")
    assert fake.run().returncode == 2
    assert fake.output.read_text() == "my notes"
    fake.output.write_bytes(sample_run.output.read_bytes())
    assert fake.run(*ONE_RANK, "--filter", "triad").returncode == 0
    assert (fake.folder / "out.json.1.bak").read_bytes() == sample_run.output.read_bytes()
    assert len(fake.cases()) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--filter", "nothing"), "toy/first"),
        (("--filter", "huge"), "--suite full"),
        (("--filter", "("), "not a regular expression"),
        (("--filter", "a{99999999999999999999}"), "not a regular expression"),
        (("--ranks", "999999"), "swamp"),
        (("--timeout", "nan"), "not a positive number"),
        (("--device", "first"), "GPU numbers"),
        (("--coords", "x.rst7"), "go with --pme"),
        (("--launcher", "no-such-launcher"), "no such program"),
        (("-o", "bin"), "not an ordinary file"),
        (("-o", "bin/flopwise-bench-toy/x.json"), "cannot write"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(fake, arguments, cause):
    done = fake.run(*arguments)
    assert done.returncode == 2
    assert cause in done.stderr
    assert not fake.output.exists()
    assert not fake.log("launches")


def test_options_and_the_users_system_reach_the_binary_through_the_users_launcher(fake):
    fake.add_kernel("pme")
    (fake.folder / "salt (1).pqr").write_text(PQR)
    done = fake.run(
        *("--pme", "salt (1).pqr", "--tolerance", "1e-5", "--threads", 3, "--transport", "host"),
        *("--launcher", "env RANKS={ranks}", "--ranks", 3),
    )
    assert done.returncode == 0, done.stderr
    assert fake.cases().keys() == {f"pme/salt-1/fp32/{kind}/ranks:3" for kind in ("cpu", "gpu")}
    launch = " ".join(fake.log("launches")[-1])
    for flag in ("--tolerance 1e-05", "--threads 3", "--transport host", "--ranks 3", "--system"):
        assert flag in launch
    assert not list(fake.folder.glob(".flopwise-*"))


def test_the_binarys_input_error_names_the_users_file_and_loses_nothing(fake, sample_run):
    fake.output.write_bytes(sample_run.output.read_bytes())
    fake.add_kernel("pme")
    (fake.folder / "salt.pqr").write_text(PQR)
    for command in (("run", "-o", fake.output, "--pme"), ("eval", "pme")):
        done = fake.command(*command, "salt.pqr", faults={"launch pme": "refuse"})
        assert done.returncode == 2
        assert "flopwise: salt.pqr: cannot open" in done.stderr
    assert fake.output.read_bytes() == sample_run.output.read_bytes()
    assert not list(fake.folder.glob("*.bak"))


def test_eval_prints_the_result_as_strict_json_or_as_lines(fake):
    fake.add_kernel("avalanche")
    command = ("eval", "swarm", "--gas", "reid", "--field-td", 12)
    done = fake.command(*command, "--json", "--seed", 7)
    assert json.loads(done.stdout) == {"energy_ev": 0.25, "energy_ev_error": 0.001, "rate": None}
    assert "--precision fp64 --backend cpu --seed 7" in " ".join(fake.log("launches")[0])
    assert "energy_ev  0.25 +- 0.001" in fake.command(*command).stdout
    assert fake.command(*command, faults={"launch": "crash"}).returncode == 1


def test_transports_that_crash_or_corrupt_are_marked_broken_for_the_ranks(fake):
    fake.add_kernel("avalanche")
    fake.add_probe(
        """[ $1 = mpi ] && exit
        case $FLOPWISE_BROKEN_TRANSPORTS in
            "") trying "trying transport ipc"; kill -SEGV $$;;
            ipc) fact '"name": "nccl", "verified": false';;
        esac
        """
    )
    options = ("--ranks", 2, "--launcher", "env N={ranks}")
    done = fake.run(*options, "--filter", "triad.*gpu", FAKE_GPU="H100")
    assert done.returncode == 0, done.stderr
    assert "transport ipc will not be used: crashed" in done.stderr
    fake.command("eval", "swarm", "--gas", "ar", "--field-td", 1, "--backend", "gpu", *options)
    assert fake.log("broken") == ["ipc,nccl"] * 2


def test_resume_keeps_the_whole_plan_and_never_mixes_placements(fake):
    options = (*ONE_RANK, "--suite", "smoke", "--filter", "toy.*cpu")
    assert fake.run(*options, faults={"second": "refuse"}).returncode == 2
    assert "without --launcher" in fake.run("--resume", "--launcher", "env N={ranks}").stderr
    assert fake.run("--resume", "--filter", "first.*cpu").returncode == 0
    about = fake.document()["context"]["flopwise"]
    assert (about["complete"], about["run"]["filter"]) == (False, "toy.*cpu")
    assert fake.run("--resume", FAKE_THREADS=8).returncode == 0
    assert fake.document()["context"]["flopwise"]["complete"] is True
    assert "ceiling_fraction" not in fake.cases()[SECOND]


def test_idle_cores_and_a_build_for_another_card_are_warned_of_once(sample_run):
    assert sample_run.done.stderr.count("get only 1 of 8 cores") == 1
    assert sample_run.done.stderr.count("CUDAARCHS=90") == 1


def test_a_case_gets_the_process_it_asks_for_through_a_launcher_that_tags_output(fake):
    launcher = ("--launcher", "nice -n 5 mpirun --tag-output", "--repetitions", 50)
    done = fake.run(*ONE_RANK, *launcher, "--filter", "(first|second).*cpu", FAKE_APART="second")
    assert done.returncode == 0, done.stderr
    assert [launch.count("--case") for launch in fake.log("launches")] == [1, 1, 1]


@pytest.mark.parametrize(("fault", "status"), [("garbled", 0), ("always garbled", 1)])
def test_a_last_case_whose_rows_another_rank_garbled_goes_once_more(fake, fault, status):
    done = fake.run(*ONE_RANK, "--filter", "(first|second).*cpu", faults={SECOND: fault})
    assert done.returncode == status, done.stderr
    assert [launch[0] for launch in fake.log("launches")].count("toy") == 2
    assert fake.cases()[SECOND].get("error_occurred", False) is bool(status)
