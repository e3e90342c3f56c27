"""From result files to curves and pages. The files are made up."""

import csv
import json
from dataclasses import replace

import pytest

from flopwise.base.errors import InputError
from flopwise.hardware.links import Fabric
from flopwise.models.ranks import predict
from flopwise.results.file import failed_row, read_result
from flopwise.results.reading import read_named
from flopwise.results.summaries import summarize
from flopwise.running.sweep_request import Choice
from flopwise.scaling.curves import measured_curves
from flopwise.scaling.projection import Cluster, projected_curves
from flopwise.scaling.tables import cells
from flopwise.scaling.timings import measured_fabric, timings_of


def samples(case, *milliseconds, items=1e6, **fields):
    row = {"name": case, "time_unit": "ms", "check_error": 0, "check_limit": 1, "threads": 1}
    return [
        row | {"real_time": ms, "items_per_second": 1e3 * items / ms} | fields
        for ms in milliseconds
    ]


def links(backend, ranks, pair, short_ms, long_ms, **fields):
    stem = f"ceiling/link-pair/fp32/{backend}/ranks:{ranks}/pair:{pair}/bytes:"
    return samples(f"{stem}64", short_ms, **fields) + samples(f"{stem}4194304", long_ms, **fields)


@pytest.fixture
def made_up(tmp_path):
    def write(*cases, cpu="Toy", **about):
        path = tmp_path / f"{len(list(tmp_path.glob('*.json')))}.json"
        about = {"format": 1, "complete": True, "gpus": [], "workloads": {}, **about}
        about["cpu"] = {"model": cpu, "cores": 4}
        rows = [row for case in cases for row in case]
        path.write_text(json.dumps({"context": {"flopwise": about}, "benchmarks": rows}))
        return read_result(path)

    return write


def curves_of(*results):
    return {
        (c.axis, c.scaling): c
        for c in measured_curves(timings_of(map(summarize, results)), Choice())
    }


def test_strong_and_weak_speed_up_with_their_intervals(made_up):
    weak = {"scaling": "weak"}
    found = curves_of(
        made_up(
            samples("toy/a/fp32/cpu/ranks:1", 7, 8, 9),
            samples("toy/a/fp32/cpu/ranks:4", 2, 2.5, 3, exposed_seconds=0.0005),
            samples("toy/b/fp32/cpu/ranks:1", 8, **weak),
            samples("toy/b/fp32/cpu/ranks:4", 10, items=4e6, **weak),
        ),
        made_up(
            samples("toy/a/fp32/cpu/ranks:1", 5, threads=2),
            samples("toy/b/fp32/cpu/ranks:1/times:2", 10, items=2e6, threads=2, **weak),
        ),
    )
    point = found["ranks", "strong"].points[1]
    assert (point.speedup_low, point.speedup, point.speedup_high) == pytest.approx(
        (7 / 3, 3.2, 4.5)
    )
    assert point.communication_share == pytest.approx(0.2)
    assert len(found) == 4
    for curve in found.values():
        assert [point.efficiency for point in curve.points] == pytest.approx([1, 0.8])


def test_a_weak_case_that_does_not_grow_with_threads_is_strong_over_them(made_up):
    files = (
        made_up(samples("toy/b/fp32/cpu/ranks:1", 8 / n, threads=n, scaling="weak")) for n in (2, 4)
    )
    (curve,) = curves_of(*files).values()
    assert (curve.scaling, curve.points[1].speedup, curve.points[1].ideal) == ("strong", 2, 2)


@pytest.mark.parametrize(
    ("case", "fields", "about", "caveat"),
    [
        ("gpu/ranks:2", {"gpus": 1}, {}, "ranks share a GPU"),
        ("cpu/ranks:4", {"threads": 2}, {}, "oversubscribed"),
        ("cpu/ranks:2", {"threads": 2}, {"oversubscribed": True}, "oversubscribed"),
        ("cpu/ranks:2", {}, {}, "ranks divide the same cores"),
        ("cpu/ranks:3", {}, {}, "other threads per rank"),
        (
            "cpu/ranks:2",
            {"threads": 2},
            {"workloads": {"toy/a/fp32/cpu/ranks:2": {"revision": 2}}},
            "another definition or revision",
        ),
        ("cpu/ranks:4", {"threads": 2, "nodes": 2}, {}, ""),
        ("gpu/ranks:2", {"gpus": 2}, {}, ""),
    ],
)
def test_only_ranks_with_devices_of_their_own_are_scaling(made_up, case, fields, about, caveat):
    first = f"toy/a/fp32/{case[:3]}/ranks:1"
    alone = made_up(samples(first, 8, threads=2, gpus=1), workloads={first: {"revision": 1}})
    (curve,) = curves_of(
        alone, made_up(samples(f"toy/a/fp32/{case}", 4, **fields), **about)
    ).values()
    assert curve.points[1].caveat == caveat
    assert curve.points[1].speedup == (None if caveat else 2)
    assert curve.scales is not bool(caveat)


def test_a_wrong_answer_is_no_point(made_up):
    wrong = samples("toy/a/fp32/cpu/ranks:2", 1, check_error=2)
    assert not curves_of(made_up(samples("toy/a/fp32/cpu/ranks:1", 8), wrong))


def test_the_prediction_does_not_look_at_the_time_that_it_predicts(made_up):
    def predicted(milliseconds):
        result = made_up(
            samples("toy/a/fp32/cpu/ranks:1", 8),
            samples("toy/a/fp32/cpu/ranks:2", milliseconds),
            links("cpu", 2, "0-1", 0.2, 2),
        )
        return curves_of(result)["ranks", "strong"].points[1].prediction

    right, wrong = predicted(4.1), predicted(41)
    assert right.seconds == wrong.seconds == pytest.approx(4.1e-3)
    assert (right.error, wrong.error) == pytest.approx((0, -0.9), abs=1e-5)
    assert (right.in_range, wrong.in_range) == (True, False)


@pytest.mark.parametrize(("bound", "milliseconds"), [("fma", 6.1), ("triad", 8.1)])
def test_the_prediction_knows_what_busy_cores_take_from_each_other(made_up, bound, milliseconds):
    result = made_up(
        samples("toy/a/fp32/cpu/ranks:1", 8),
        samples("toy/a/fp32/cpu/ranks:2", 5),
        samples("ceiling/fma/fp32/cpu/ranks:1", 2),
        samples("ceiling/fma/fp32/cpu/ranks:2", 3, items=2e6),
        samples("ceiling/triad/fp32/cpu/ranks:1", 2),
        samples("ceiling/triad/fp32/cpu/ranks:2", 4, items=2e6),
        links("cpu", 2, "0-1", 0.2, 2),
        workloads={f"toy/a/fp32/cpu/ranks:{n}": {"ceiling": bound} for n in (1, 2)},
    )
    prediction = curves_of(result)["ranks", "strong"].points[1].prediction
    assert prediction.seconds == pytest.approx(milliseconds / 1e3)


def test_links_are_those_of_the_rows_transport_and_nodes(made_up):
    two_nodes = {"gpus": 4, "nodes": 2, "transport": "mpi"}
    result = made_up(
        samples("toy/a/fp32/gpu/ranks:4", 1, **two_nodes),
        links("gpu", 4, "0-1", 0.02, 0.1, same_node=True, **two_nodes),
        links("gpu", 4, "0-3", 0.06, 2.06, same_node=False, **two_nodes),
        links("gpu", 4, "0-2", 9, 99, same_node=False, **two_nodes | {"transport": "staged"}),
    )
    timings = timings_of([summarize(result)])
    fabric = measured_fabric(timings[0], timings)
    assert fabric.ranks_per_node == 2
    assert fabric.within.latency_seconds == pytest.approx(10e-6)
    assert fabric.between.bytes_per_second == pytest.approx(2**22 / 1e-3)


def test_a_projection_takes_a_measured_link_only_from_ranks_with_their_own_gpus(made_up):
    def cluster(gpus):
        result = made_up(
            samples("toy/a/fp32/gpu/ranks:1", 8, gpus=1),
            samples("toy/a/fp32/gpu/ranks:2", 5, gpus=gpus),
            links("gpu", 2, "0-1", 0.02, 0.1, gpus=gpus),
        )
        return projected_curves(timings_of([summarize(result)]), Choice(), Cluster())[0].cluster

    assert "measured (10 µs, 105 GB/s)" in cluster(2)
    assert "nvlink" in cluster(1)


def test_a_projection_is_labelled_everywhere_and_leaves_the_file_alone(
    flopwise, h100_file, tmp_path
):
    before = h100_file.read_bytes()
    options = ("--latency-us", 5, "--bandwidth-gbs", 20, "--gpus-per-node", 8, "--project", 3000)
    done = flopwise("scale", h100_file, *options, "--precision", "fp64", "-o", tmp_path, "--json")
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)
    ends = {(c["kernel"], c["scaling"]): c["points"][-1]["count"] for c in answer["projections"]}
    assert (ends["halo", "weak"], ends["avalanche", "strong"]) == (3000, 3000)
    assert ends["pme", "strong"] == 128
    for curve in answer["projections"]:
        assert curve["source"] == "projected"
        assert "8 GPUs a node" in curve["cluster"]
        assert "5 µs, 20 GB/s" in curve["cluster"]
    assert all(p["speedup"] is None for curve in answer["sweeps"] for p in curve["points"])
    figures = tmp_path / "flopwise-figures"
    assert {path.stem for path in figures.glob("*.png")} == {
        f"projection-{scaling}-gpus-fp64{panel}"
        for scaling in ("strong", "weak")
        for panel in ("", "-speedup", "-efficiency", "-time", "-communication")
    }
    assert (
        "Halo 512³, FP64, projected" in (figures / "projection-weak-gpus-fp64-time.svg").read_text()
    )
    page = (tmp_path / "index.html").read_text()
    assert page.index("The model against these") > page.rindex("<h2>Projection")
    assert "Times without" not in done.stderr
    assert "Not measured" in (figures / "projection-weak-gpus-fp64.svg").read_text()
    assert (figures / "projection-weak-gpus-fp64.pdf").read_bytes().startswith(b"%PDF")
    with (figures / "projection-weak-gpus-fp64.csv").open() as sheet:
        assert {line["source"] for line in csv.DictReader(sheet)} == {"projected"}
    assert h100_file.read_bytes() == before
    assert not list(tmp_path.rglob("*.json"))


def test_names_from_files_stay_text(made_up, flopwise, tmp_path):
    stem = "=cmd()/<b>$x^$/fp32/cpu/ranks:"
    result = made_up(samples(f"{stem}1", 8), samples(f"{stem}2", 5), cpu="<script>x")
    done = flopwise("scale", result.path, "-o", tmp_path / "page")
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "page/index.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<b>" not in page
    sheet = (tmp_path / "page/flopwise-figures/scaling-strong-ranks-fp32.csv").read_text()
    assert sheet.splitlines()[1].startswith("'=cmd()")


def test_every_kernel_is_projected_over_the_transport_that_the_machine_chose(made_up):
    def over(transport, long_ms):
        pings = links("gpu", 2, "0-1", 0.02, long_ms, gpus=2, transport=transport)
        return [ping | {"name": f"{ping['name']}/transport:{transport}"} for ping in pings]

    result = made_up(
        samples("toy/a/fp32/gpu/ranks:1", 8, gpus=1),
        samples("quiet/a/fp32/gpu/ranks:1", 8, gpus=1),
        samples("toy/a/fp32/gpu/ranks:2", 5, gpus=2, transport="ipc"),
        samples("toy/a/fp32/gpu/ranks:2/transport:staged", 7, gpus=2, transport="staged"),
        samples("quiet/a/fp32/gpu/ranks:2", 4, gpus=2),
        over("ipc", 0.1),
        over("staged", 2),
    )
    curves = projected_curves(timings_of([summarize(result)]), Choice(), Cluster())
    assert {curve.kernel for curve in curves} == {"toy", "quiet"}
    assert all("measured (10 µs, 105 GB/s)" in curve.cluster for curve in curves)


def test_figures_come_first_and_a_failure_cannot_steer_the_terminal(made_up, flopwise, tmp_path):
    result = made_up(
        samples("toy/a/fp32/gpu/ranks:1", 8, gpus=1),
        samples("toy/a/fp32/gpu/ranks:2", 9, gpus=1),
        [failed_row("toy/b/fp32/gpu/ranks:1", "\x1b[2Jgone")],
    )
    done = flopwise("scale", result.path, "--project", 4, "-o", tmp_path / "page")
    assert "FAILED toy/b/fp32/gpu/ranks:1:  [2Jgone" in done.stdout
    page = (tmp_path / "page/index.html").read_text()
    assert page.rindex("<h2>Projection") < page.index("<h2>Times without")


def test_ranks_that_wait_for_each_other_go_at_the_pace_of_the_slowest(h100_file):
    study = timings_of(read_named([h100_file.parent / "studies/intel-xeon-scale"]))
    curves = measured_curves(study, Choice(kernels=["pme"]))
    errors = [p.prediction.error for curve in curves for p in curve.points if p.count >= 8]
    assert len(errors) == 4
    assert max(map(abs, errors)) < 0.15


def test_a_size_is_projected_from_the_fewest_gpus_that_hold_it(h100_file):
    timings, halo = (
        timings_of(read_named([h100_file])),
        Choice(kernels=["halo"], precisions=["fp64"]),
    )
    usual = projected_curves(timings, halo, Cluster())[0]
    assert usual.points[-1].efficiency < 0.25 <= usual.points[-2].efficiency
    (large,) = projected_curves(timings, halo, Cluster(size="4096^3"))
    first = large.points[0]
    # Three arrays of 4096³ doubles are 1.65 TB.
    assert (large.label, first.count, first.speedup) == ("Halo 4096³, FP64", 32, 1)
    assert first.seconds == pytest.approx(usual.points[0].seconds * 8**3 / 32, rel=0.05)
    assert (large.points[-1].count, large.points[-1].ideal) == (4096, 128)
    (small,) = projected_curves(timings, halo, Cluster(size="128"))
    assert (small.name, small.points[0].case) == ("halo/128/fp64", "halo/128/fp64/gpu/ranks:1")
    with pytest.raises(InputError, match="16 of them cannot hold it"):
        projected_curves(timings, halo, Cluster(size="4096", project=16))
    with pytest.raises(InputError, match="give --kernel avalanche, halo or pme"):
        projected_curves(timings, replace(halo, kernels=()), Cluster(size="4096"))


def test_a_size_is_projected_from_the_fewest_cpu_nodes_that_hold_it(h100_file, flopwise):
    study = h100_file.parent / "studies/amd-epyc-depths.json"
    done = flopwise("scale", study, "--precision=fp32", "--size=4096", "--no-report", "--json")
    (curve,) = json.loads(done.stdout)["projections"]
    # Three arrays of 4096³ floats are 825 GB, and a node has 25 GB.
    assert curve["points"][0]["count"] == 64


@pytest.fixture(scope="module")
def deep(h100_file):
    """A plain step of 2 ms on one core. Depth 2 takes 1 ms a step, and depth 8 takes 1.2 ms."""
    (plain,) = (
        row
        for row in timings_of(read_named([h100_file]))
        if row.case == "halo/128/fp64/cpu/ranks:1"
    )
    plain = replace(plain, seconds=2e-3, threads=1, fits_in_cache=False, cache_bytes=0)
    return [plain] + [
        replace(plain, options={"depth": depth}, seconds=seconds)
        for depth, seconds in (("2", 1e-3), ("8", 1.2e-3))
    ]


def test_the_best_depth_grows_with_the_latency(deep):
    def points(latency_us, **more):
        cluster = Cluster(project=2, latency_us=latency_us, **more)
        return projected_curves(deep, Choice(), cluster)[0].points

    near, far = points(1), points(80_000)
    assert [point.best_depth for point in (*near, *far)] == [2, 2, 2, 8]
    assert near[0].best_depth_seconds == pytest.approx(1e-3)
    # The latency comes once in eight steps, and in each plain step.
    assert far[1].best_depth_seconds == pytest.approx(0.08 / 8, rel=0.15)
    assert far[1].seconds == pytest.approx(0.08, rel=0.15)
    network = Cluster(latency_us=80_000).network(on_gpu=False)[1]
    at_eight = predict(deep[2], 2, Fabric(network, network, 1), weak=False)
    assert far[1].best_depth_seconds == pytest.approx(at_eight.seconds, rel=1e-12)
    larger = points(1, size="256")[0]
    assert larger.best_depth_seconds == pytest.approx(larger.seconds / 2)
    headings, rows = cells(projected_curves(deep, Choice(), Cluster(project=1))[:1])
    assert rows[0][headings.index("Best depth")] == "2: 1 ms"


def test_a_depth_has_one_time_in_its_own_curve_and_as_the_best(h100_file):
    timings, cluster = timings_of(read_named([h100_file])), Cluster(size="2048", project=4096)
    (plain,) = projected_curves(timings, Choice(filter="halo/512/fp32/gpu/ranks:1$"), cluster)
    best = {point.best_depth for point in plain.points}
    assert best >= {4, 8}
    for depth in best - {1}:
        # The filter takes in two timed sizes.
        (own,) = projected_curves(timings, Choice(filter=f"fp32/gpu.*1/depth:{depth}"), cluster)
        for point, deep in zip(plain.points, own.points, strict=True):
            assert (deep.seconds == point.best_depth_seconds) == (point.best_depth == depth)


def test_the_page_of_a_projection_explains_the_depth_and_has_no_other_times(
    h100_file, flopwise, tmp_path
):
    flopwise("scale", h100_file, "--kernel=halo", "--precision=fp32", "--size=2048", "-o", tmp_path)
    page = (tmp_path / "index.html").read_text()
    assert "Best depth: the steps for each exchange" in page
    assert "without a speed-up" not in page


def test_the_gains_of_depths_are_not_carried_across_the_size_of_the_cache(deep):
    def curve(rows):
        rows = [replace(row, cache_bytes=20e6) for row in rows]  # 128³ doubles take 50 MB.
        return projected_curves(rows, Choice(), Cluster(project=8))[0]

    assert [point.best_depth for point in curve(deep).points] == [2, 2, None, None]
    assert "no best depth for blocks within the cache" in curve(deep).limit
    small = [
        replace(row, workload="64", fits_in_cache=True, seconds=seconds)
        for row, seconds in zip(deep, (1e-4, 3e-4, 3e-4), strict=True)
    ]
    both = curve([*deep, *small])
    assert ([point.best_depth for point in both.points], both.limit) == ([2, 2, 1, 1], "")


@pytest.mark.parametrize(
    "difference",
    [
        {"precision": "fp32"},
        {"machine": "another"},
        {"threads": 2},
        {"ranks": 2},
        {"revision": 99},
        {"options": {"boundary": "periodic", "depth": "2"}},
    ],
)
def test_the_best_depth_is_chosen_only_among_rows_of_the_same_case(deep, difference):
    rows = [deep[0], replace(deep[1], **difference)]
    curves = projected_curves(rows, Choice(), Cluster(project=2))
    assert {point.best_depth for curve in curves for point in curve.points} == {None}


def test_own_timings_are_drawn_beside_the_curves_of_their_kind(made_up, flopwise, tmp_path):
    result = made_up(samples("toy/a/fp32/cpu/ranks:1", 8), samples("toy/a/fp32/cpu/ranks:2", 5))
    (table := tmp_path / "mine.csv").write_text("ranks,s\n2,8\n4,5\n")
    done = flopwise("scale", result.path, table, "-o", tmp_path / "page")
    assert done.returncode == 0, done.stderr
    panel = (
        tmp_path / "page/flopwise-figures/beside-scaling-strong-ranks-fp32-efficiency.svg"
    ).read_text()
    assert ">mine, from 2<" in panel
    assert ">Toy a, FP32<" in panel
