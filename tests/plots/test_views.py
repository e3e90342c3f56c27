import pytest

from flopwise_plots.text import natural, one_line, si
from flopwise_plots.views import MAX_DEVICE_ROWS, Views


def charts(rows, kernel="k"):
    return {chart.name: chart for chart in Views(rows).kernel(kernel)}


def test_overview_takes_the_largest_plain_workload_in_common(row):
    rows = [
        row(f"k/{name}/fp32/gpu/ranks:1", items=items, machine=machine)
        for machine in "AB"
        for name, items in (("big", 1e6), ("small", 1e3))
    ]
    rows += [
        row("k/huge/fp32/gpu/ranks:1", items=1e9),
        row("k/big/fp32/gpu/ranks:2"),
        row("k/big/fp32/gpu/ranks:1/order:5"),
        row("ceiling/triad/fp32/gpu/ranks:1"),
    ]
    [chart] = Views(rows).overview()
    assert [point.source.case for point in chart.points] == ["k/big/fp32/gpu/ranks:1"] * 2


def test_overview_never_leaves_out_the_user(row):
    rows = [row("k/big/fp32/gpu/ranks:1", machine=machine) for machine in "AB"]
    rows.append(row("k/mine/fp32/cpu/ranks:1", items=10, machine="C", own=True))
    assert Views(rows).overview()[0].rows == [("CPU C (yours)", "1 thread")]


def test_ranks_that_share_a_gpu_stand_apart(row):
    rows = [row(f"k/w/fp32/gpu/ranks:{n}", gpus=min(n, 2)) for n in (1, 2, 4)]
    apart, shared = charts(rows)["k-ranks"].panels
    assert ([p.x for p in apart.points], apart.subtitle) == ([1, 2], "")
    assert [p.x for p in shared.points] == [1, 4]
    assert "not multi-GPU scaling" in shared.subtitle


def test_a_run_on_a_shared_gpu_alone_says_so(row):
    found = charts([row("k/w/fp32/gpu/ranks:2", gpus=1)])
    assert list(found) == ["k-throughput"]
    assert found["k-throughput"].rows == [("GPU A", "2 ranks sharing 1 GPU")]


def test_the_fastest_sample_is_the_shortest_time(row):
    rows = [row("k/w/fp32/cpu/ranks:1"), row("k/w/fp32/cpu/ranks:2/scaling:strong", 2e9)]
    one, two = charts(rows)["k-ranks"].points
    assert (one.low, one.value, one.high) == pytest.approx((0.8e-3, 1e-3, 2e-3))
    assert two.value == pytest.approx(0.5e-3)


def test_a_ceiling_is_given_in_bytes(row):
    triad = row("ceiling/triad/fp32/cpu/ranks:1", extras={"bytes_per_second": 12e9})
    [panel] = charts([triad], "ceiling")["ceiling-throughput"].panels
    assert (panel.unit, panel.points[0].value, panel.points[0].low) == ("B/s", 12e9, 6e9)


def test_message_sizes_make_a_sweep_and_no_variants(row):
    rows = [
        row(f"ceiling/link/fp32/gpu/ranks:2/transport:t{transport}/bytes:{size}")
        for transport in range(7)
        for size in (1024, 1 << 20)
    ]
    found = charts(rows, "ceiling")
    assert list(found) == ["ceiling-sizes"]
    first, second = found["ceiling-sizes"].panels
    assert [(p.line, p.x) for p in second.points] == [
        ("link/transport:t6", 1024),
        ("link/transport:t6", 1 << 20),
    ]
    assert first.x_ticks[0] == (1024, "1 KiB")


@pytest.mark.parametrize("change", [{"revision": 2}, {"definition_hash": "b"}])
def test_other_work_under_one_name_is_flagged(row, change):
    same = {"revision": 1, "definition_hash": "a"}
    rows = [row(f"k/w/{precision}/cpu/ranks:1", **same) for precision in ("fp32", "fp64")]
    rows.append(row("k/w/fp32/cpu/ranks:1", machine="B", **same | change))
    rows.append(row("k/w/fp64/cpu/ranks:1", machine="B", **same))
    points = charts(rows)["k-throughput"].points
    assert {(p.source.precision, p.differs) for p in points} == {("fp32", True), ("fp64", False)}


def test_a_crowd_is_cut_to_the_fastest_and_the_user(row):
    case = "k/w/fp32/gpu/ranks:1"
    rows = [row(case, n + 1.0, machine=str(n), device="Card", own=n == 0) for n in range(100)]
    chart = charts(rows)["k-throughput"]
    assert len(chart.rows) == MAX_DEVICE_ROWS
    assert (chart.rows[0], chart.rows[-1]) == (("Card", "1 GPU · 99"), ("Card (yours)", "1 GPU"))
    assert "Of 100 devices" in chart.caption


def test_text_for_numbers_and_names():
    numbers = [si(999.7e6), si(1.234e-5, "s"), si(0), si(-2500), si(1e40)]
    assert numbers == ["1 G", "12.3 µs", "0", "-2.5 k", "1e+40"]
    assert sorted(["512", "a", "64/x", "64"], key=natural) == ["64", "64/x", "512", "a"]
    assert one_line("abc\ndefghij", 9) == "abc …ghij"


def test_a_panel_says_when_its_devices_did_different_amounts_of_work(row):
    rows = [row("k/w/fp32/cpu/ranks:1/electrons:100"), row("k/w/fp32/gpu/ranks:1/electrons:10000")]
    assert Views(rows).overview()[0].panels[0].subtitle == "100 to 10,000 electrons"
