"""`flopwise doctor`: its judgement of described machines, and its probes on this one."""

import io
import json
from dataclasses import replace

import pytest
from rich.console import Console

from flopwise.doctor import diagnosis
from flopwise.doctor.facts import (
    Copy,
    Face,
    Facts,
    Gpu,
    Library,
    Rank,
    TimedMessage,
    Transport,
    Triad,
)
from flopwise.launch.probe import ProbeFailure

SEGFAULT = ProbeFailure("crashed: Segmentation fault", "sending device memory within a node")
AWARE = Library(claims_cuda=True, built_with_cuda=True, cuda_switched_on=True)
DIRECT_METHODS = ("copy engine", "kernel write", "kernel read")


def message(memory, microseconds, **fields):
    return TimedMessage(memory=memory, bytes=4 << 20, seconds=1e-6 * microseconds, **fields)


def machine(count, *, peer_access=True, **card):
    """A sound node with one rank on each of `count` GPUs, for tests to spoil."""
    uuids = tuple(f"GPU-{index}abc" for index in range(count))
    card = {
        "name": "NVIDIA A100-SXM4-80GB",
        "architecture": "80",
        "built_for": "80",
        "gpudirect_rdma": True,
        "fp32_flops_per_second": 19e12,
        "fp64_flops_per_second": 9.5e12,
        **card,
    }
    return Facts(
        gpus=[Gpu(index=index, uuid=uuid, **card) for index, uuid in enumerate(uuids)],
        ranks=[
            Rank(node="a", gpu=uuid, visible=uuids, contexts=(uuid,), local_rank_variable="X")
            for uuid in uuids
        ],
        library=AWARE,
        messages=[message("host", 700), message("device", 30)],
        copies=[
            Copy(source=i, target=j, method=method, peer_access=direct, bytes_per_second=speed)
            for i in range(count)
            for j in range(count)
            for direct in [peer_access or i == j]
            for method, speed in [("host", 20e9), *((m, 250e9) for m in DIRECT_METHODS if direct)]
        ],
    )


def findings(facts):
    found = diagnosis.diagnose(facts)
    assert all(each.fix for each in found if each.severity in ("warning", "error"))
    return {each.id: each for each in found}


def troubles(facts):
    return {id for id, each in findings(facts).items() if each.severity in ("warning", "error")}


def shown(facts):
    stream = io.StringIO()
    diagnosis.show(facts, diagnosis.diagnose(facts), Console(file=stream, width=100, markup=False))
    return stream.getvalue()


def test_eight_gpus_in_exclusive_mode():
    facts = machine(8, compute_mode="exclusive-process")
    facts.links = {f"{i}-{j}": "NVLink" for i in range(8) for j in range(i + 1, 8)}
    assert troubles(facts) == set()
    assert "GPUs 0 to 7" in findings(facts)["exclusive-mode"].message
    assert "rank 7: GPU 7" in findings(facts)["rank-binding"].evidence
    row = next(line for line in shown(facts).splitlines() if line.startswith("GPU 1 "))
    assert [word for word in row.split()[2:] if word != "250"] == [
        "NVLink",
        "local",
        *["NVLink"] * 6,
    ]

    facts.ranks[3] = replace(facts.ranks[3], contexts=("GPU-0abc", "GPU-3abc"))
    assert findings(facts)["stray-context"].evidence == ["rank 3 also holds GPU 0"]

    facts.ranks = [
        replace(r, gpu="GPU-0abc", contexts=(), local_rank_variable="") for r in facts.ranks
    ]
    facts.library = replace(AWARE, gpu_unavailable="busy or unavailable")
    assert troubles(facts) == {"ranks-crowd-gpu"}
    assert findings(facts)["ranks-crowd-gpu"].severity == "error"


def test_a_gpu_that_another_process_holds():
    facts = machine(2, compute_mode="exclusive-process")
    facts.gpus[1] = replace(facts.gpus[1], error="busy or unavailable")
    facts.gpu_processes = {"GPU-1abc": 1}
    assert findings(facts)["gpu-unusable"].message.startswith("GPU 1 ")
    assert "Wait for the process" in findings(facts)["gpu-unusable"].fix
    assert "GPU 0 " in findings(facts)["gpu-works"].message


def test_a_geforce_pair():
    rates = {"fp32_flops_per_second": 80e12, "fp64_flops_per_second": 1.25e12}
    facts = machine(2, peer_access=False, name="NVIDIA GeForce RTX 4090", **rates)
    assert troubles(facts) == {"fp64-slow", "peer-through-host"}
    assert "1/64" in findings(facts)["fp64-slow"].message
    assert "GeForce" in findings(facts)["peer-through-host"].fix
    assert [p["route"] for p in diagnosis.as_json(facts, [])["paths"]] == [
        *("local", "host"),
        *("host", "local"),
    ]


def test_slurms_binding_per_task():
    facts = machine(4)
    facts.ranks = [replace(rank, visible=(rank.gpu,)) for rank in facts.ranks]
    facts.settings = {"SLURM_GPUS_PER_TASK": "1"}
    assert troubles(facts) == {"peers-hidden"}
    assert "--gres-flags=allow-task-sharing" in findings(facts)["peers-hidden"].fix
    assert findings(facts)["rank-binding"].severity == "ok"


def two_nodes(module, **card):
    facts = machine(2, **card)
    here = [replace(r, rdma_devices=("mlx5_0",), peer_memory_module=module) for r in facts.ranks]
    there = [replace(r, node="b", gpu=f"{r.gpu}b", contexts=()) for r in here]
    facts.ranks = here + [replace(r, visible=tuple(t.gpu for t in there)) for r in there]
    facts.messages.append(message("host", 900, same_node=False))
    return facts


def test_two_infiniband_nodes():
    for facts in (two_nodes("nvidia_peermem"), two_nodes("", dma_buf=True)):
        facts.messages.append(message("device", 200, same_node=False))
        assert troubles(facts) == set()
        assert findings(facts)["rdma-ready"].severity == "ok"

    facts = two_nodes("")
    facts.messages.append(message("device", 800, same_node=False))
    assert troubles(facts) == {"rdma-missing"}

    facts = two_nodes("")
    facts.failures["mpi"] = replace(SEGFAULT, step="sending device memory between nodes")
    facts.settings = {"CUDA_NIC_INTEROP": "1"}
    assert troubles(facts) == {"rdma-broken"}
    assert "no effect since CUDA 4.0" in " ".join(findings(facts)["rdma-broken"].evidence)


def test_a_build_for_another_card():
    remedy = "rebuild with -DCMAKE_CUDA_ARCHITECTURES=75"
    facts = machine(2, architecture="75", error="no image", wrong_architecture=True, remedy=remedy)
    facts.library = replace(AWARE, gpu_unavailable="no image")
    assert troubles(facts) == {"wrong-architecture"}
    finding = findings(facts)["wrong-architecture"]
    assert "for sm_80, and the card is sm_75" in finding.message
    assert (finding.severity, finding.fix) == ("error", f"{remedy}.")


def test_an_old_display_card_beside_good_ones_is_no_error():
    facts = machine(2)
    old = {"name": "GTX 1050", "architecture": "61", "error": "no image", "remedy": "CUDA 12.x"}
    facts.gpus.append(
        replace(facts.gpus[0], index=2, uuid="GPU-old", wrong_architecture=True, **old)
    )
    assert troubles(facts) == {"wrong-architecture"}
    finding = findings(facts)["wrong-architecture"]
    assert finding.severity == "warning"
    assert "runs use GPUs 0 and 1" in finding.evidence


def test_a_card_that_is_newer_than_the_toolkit():
    facts = machine(2, architecture="120", built_for="90", toolkit="12.6.85")
    assert troubles(facts) == {"older-architecture"}
    assert "CUDA 12.8 or later" in findings(facts)["older-architecture"].fix


def test_a_rank_that_the_launcher_keeps_far_from_its_gpu():
    facts = machine(3)
    first, second = (*range(20), *range(40, 60)), (*range(20, 40), *range(60, 80))
    for number, near in enumerate([first, second, ()]):
        cpus = (number, number + 40)
        facts.ranks[number] = replace(facts.ranks[number], cpus=cpus, cpus_near_gpu=near)
    assert troubles(facts) == {"rank-far-from-gpu"}
    assert findings(facts)["rank-far-from-gpu"].evidence == [
        "rank 1 runs on CPUs 1,41; GPU 1 is nearest CPUs 20-39,60-79"
    ]


def test_cray_mpich_is_told_of_its_gtl_library():
    facts = machine(2)
    facts.library, facts.messages, facts.failures = Library(), [], {"mpi": SEGFAULT}
    assert "libmpi_gtl_cuda" in findings(facts)["mpi-no-cuda"].fix
    facts.settings = {"MPICH_GPU_SUPPORT_ENABLED": "0"}
    assert "libmpi_gtl_cuda" in findings(facts)["mpi-cuda-off"].fix
    abort = ProbeFailure(
        "MPIDI_CRAY_init: GPU_SUPPORT_ENABLED is requested, but GTL library is not linked"
    )
    assert "libmpi_gtl_cuda" in findings(Facts(failures={"ranks": abort}))["mpi-launch"].fix


def test_the_gpu_wins_only_from_beyond_its_last_loss():
    facts = machine(2)
    times = {1000: (9, 1), 4000: (9, 10), 16000: (10, 9), 64000: (11, 30)}
    facts.triads = [Triad(size=n, gpu_seconds=g, cpu_seconds=c) for n, (g, c) in times.items()]
    assert "from about 64,000" in findings(facts)["gpu-break-even"].message


@pytest.mark.parametrize(
    ("library", "settings", "verdict"),
    [
        (Library(claims_cuda=False, built_with_cuda=False), {}, "mpi-no-cuda"),
        (Library(), {}, "mpi-no-cuda"),
        (replace(AWARE, cuda_switched_on=False), {}, "mpi-cuda-off"),
        (Library(), {"MPICH_GPU_SUPPORT_ENABLED": "0"}, "mpi-cuda-off"),
        (AWARE, {"UCX_TLS": "sm,self"}, "mpi-cuda-off"),
        (AWARE, {"UCX_TLS": "^cuda"}, "mpi-cuda-off"),
        (AWARE, {"UCX_TLS": "sm,self", "OMPI_MCA_pml": "ob1"}, "mpi-cuda-broken"),
        (AWARE, {"UCX_TLS": "^tcp"}, "mpi-cuda-broken"),
    ],
)
def test_a_crash_in_the_first_exchange_is_explained(library, settings, verdict):
    facts = replace(machine(2), library=library, settings=settings, failures={"mpi": SEGFAULT})
    facts.messages = [message("host", 700)]
    assert troubles(facts) == {verdict}


def test_the_trial_outweighs_what_mpi_claims():
    facts = replace(machine(2), library=Library(claims_cuda=False, built_with_cuda=False))
    assert "mpi-cuda-works" in findings(facts)
    facts = replace(
        machine(2), messages=[message("host", 700), message("device", 9, verified=False)]
    )
    assert troubles(facts) == {"mpi-cuda-broken"}


def test_a_cuda_aware_mpi_that_is_slow():
    facts = replace(machine(2), messages=[message("host", 700), message("device", 2800)])
    assert troubles(facts) == {"mpi-through-host"}
    facts.library = replace(AWARE, ipc_switched_on=False)
    assert troubles(facts) == {"mpi-ipc-off"}
    assert "4.0 times as slow" in findings(facts)["mpi-ipc-off"].message

    facts = replace(machine(2), late_messages=[message("device", 3000)])
    assert troubles(facts) == {"late-context"}
    assert "100.0 times" in findings(facts)["late-context"].message
    assert troubles(replace(facts, late_messages=[message("device", 33)])) == set()


def test_one_split_axis_is_slow():
    times = {"x": 4000e-6, "y": 90e-6, "z": 20e-6}
    faces = [Face(method="strided", axis=axis, seconds=time) for axis, time in times.items()]
    finding = findings(replace(machine(2), faces=faces))["face-layout"]
    assert "across x is 200 times as slow as one across z" in finding.message


def test_peer_copies_that_deliver_zeros_hang_or_crawl():
    def routes(facts):
        return [path["route"] for path in diagnosis.as_json(facts, [])["paths"]]

    def spoilt(method, **change):
        facts = machine(2)
        facts.copies = [
            replace(c, **change) if (c.source, c.target, c.method) == (1, 0, method) else c
            for c in facts.copies
        ]
        return facts

    zeros = spoilt("kernel read", verified=False)
    assert troubles(zeros) == {"peer-broken"}
    assert routes(zeros) == ["local", "direct", "broken", "local"]
    assert troubles(spoilt("copy engine", bytes_per_second=2e9)) == {"peer-slow"}

    hung = machine(2)
    hung.copies = hung.copies[:5]
    hung.failures["peers"] = ProbeFailure(
        "no answer", "copying from GPU 0 to GPU 1 by copy engine", True
    )
    assert troubles(hung) == {"peer-broken"}
    assert routes(hung) == ["local", "broken"]
    assert "untried" in shown(hung)


def test_the_path_in_use_is_named_with_its_cost():
    facts = machine(2)
    facts.transports = [
        Transport(name="staged", used="staged", bytes=4 << 20, seconds=7e-4),
        Transport(name="ipc", refusal="transport ipc cannot work here: the peers are hidden"),
        Transport(name="auto", used="staged", bytes=4 << 20, seconds=7e-4),
    ]
    assert troubles(facts) == {"transport"}
    evidence = findings(facts)["transport"].evidence
    assert "700 µs" in evidence[0]
    assert evidence[1] == "ipc: refused: the peers are hidden"
    taking_turns = replace(facts, ranks=[replace(facts.ranks[0], visible=("GPU-0abc",))] * 2)
    assert troubles(taking_turns) == set()
    assert "take turns" in findings(taking_turns)["transport"].message


def test_staging_that_takes_a_slower_path_says_why():
    facts = machine(2)
    staged = Transport(name="staged", used="staged", bytes=4 << 20, seconds=7e-4)
    facts.transports = [staged]
    assert troubles(facts) == set()
    facts.transports = [replace(staged, detour="no memory is shared")]
    assert troubles(facts) == {"staging-slow"}
    assert "no memory is shared" in findings(facts)["staging-slow"].message


def test_probes_that_hang_or_crash_are_findings(fake):
    fake.add_probe(
        "[ $1 = ranks ] && kill -SEGV $$\n"
        "trying waiting; echo $$ >> $FAKE_FOLDER/hanging; exec sleep 60\n"
    )
    done = fake.command("doctor", "--json", "--timeout", 4, "--launcher", "env N={ranks}")
    assert done.returncode == 1
    hung, crashed = json.loads(done.stdout)["findings"]
    assert hung["message"] == "The probe `gpus` hung while waiting."
    assert (crashed["id"], crashed["severity"]) == ("mpi-launch", "error")
    assert "signal 11" in crashed["evidence"][0]
    assert fake.log("hanging")
    assert not fake.strays()


def test_a_probe_that_is_only_slow_has_run_out_of_time(fake):
    fake.add_probe("[ $1 = ranks ] && exit\nwhile :; do trying copying; sleep 0.05; done\n")
    done = fake.command("doctor", "--json", "--timeout", 3, "--launcher", "env N={ranks}")
    assert done.returncode == 0
    assert [finding["id"] for finding in json.loads(done.stdout)["findings"]] == ["out-of-time"]

    cut_short = replace(machine(2), not_tried=["peers"])
    cut_short.copies = cut_short.copies[:6]
    assert troubles(cut_short) == {"out-of-time"}
    assert [path["route"] for path in diagnosis.as_json(cut_short, [])["paths"]] == ["local"]


def test_this_machine(flopwise):
    done = flopwise("doctor", "--json", "--timeout", 120)
    assert done.returncode == 0, done.stdout + done.stderr
    found = {finding["id"]: finding for finding in json.loads(done.stdout)["findings"]}
    assert found["mpi-launch"]["severity"] == "ok"
    assert len({"gpu-works", "no-gpu", "gpu-not-reached"} & found.keys()) == 1
    assert all({"id", "severity", "message", "fix"} <= each.keys() for each in found.values())
