"""The findings, and the numbers in the figures that answer a buyer's questions."""

import csv
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from flopwise.hardware.cards import catalogue
from flopwise.inputs.prices import Price
from flopwise.report import sections as questions
from flopwise.report.context import ReportContext
from flopwise.report.page import write_report
from flopwise.report.survey import ReportData

CARDS = {
    name: catalogue()[like]
    for name, like in {"Dear": "H100 SXM", "Cheap": "RTX 4090", "Small": "RTX 3060"}.items()
}
PRICES = {"Cheap": Price(2000, "USD", "launch"), "Small": Price(500, "USD", "quote")}


@pytest.fixture
def exact(row):
    """A row with samples within 1% of each other."""

    def make(case, rate, **fields):
        return row(case, rate, **{"low": 0.99 * rate, "high": 1.01 * rate, **fields})

    return make


@pytest.fixture
def rows(exact):
    return [
        exact("k/w/fp32/gpu/ranks:1", 100e9, device="Dear", check_error=3e-6),
        exact("k/w/fp64/gpu/ranks:1", 50e9, device="Dear", check_error=1e-15),
        exact("k/w/fp32/cpu/ranks:1", 4e9),
        exact("k/w/fp64/cpu/ranks:1", 1e9),
    ]


@pytest.fixture
def market(row):
    def projected(card, precision, rate):
        like = row(f"k/w/{precision}/gpu/ranks:1", rate, machine="model", device=card)
        return replace(like, projected=True, low=0.8 * rate, check_error=None)

    rates = {"Cheap": (160e9, 4e9), "Small": (20e9, 0.5e9)}
    others = [
        projected(card, precision, rate)
        for card, both in rates.items()
        for precision, rate in zip(("fp32", "fp64"), both, strict=True)
    ]
    return ReportContext(cards=CARDS, prices=PRICES, other_cards=others)


def answers(rows, background=None):
    found = questions.sections(ReportData(rows, background or ReportContext()))
    return {section.anchor: section for section in found}


def chart(section, name):
    return next(one for one in (*section.charts, *section.folded) if one.name == name)


def values(drawn):
    return {(point.source.device, point.source.precision): point.value for point in drawn.points}


def test_the_fastest_is_a_measured_device(rows, market):
    assert answers(rows, market)["speed"].finding == (
        "Dear is the fastest of 2 measured devices, at 25 to 50 times the next."
    )


def test_a_lead_within_the_spread_is_no_lead(row):
    rows = [row("k/w/fp32/gpu/ranks:1", 1.1e9), row("k/w/fp32/gpu/ranks:1", 1e9, machine="B")]
    speed = answers(rows)["speed"]
    assert "none is the fastest" in speed.finding
    assert "GPU B is level with it" in speed.remarks[0]


def test_each_winner_is_named_where_the_lead_changes(rows, exact):
    rows.append(exact("k/w/fp32/gpu/ranks:1", 200e9, machine="B"))
    assert "the fastest is GPU B in 1 and Dear in 1 of the 2" in answers(rows)["speed"].finding


def test_the_users_own_machine_comes_first(rows, exact):
    rows.append(exact("k/w/fp32/cpu/ranks:1", 2e9, machine="B", own=True))
    found = answers(rows)
    assert "Your CPU B has 1/50 of the speed of the best bundled" in found["speed"].finding
    assert min(found.values(), key=lambda section: section.rank) is found["speed"]


def test_ranks_that_share_a_gpu_are_never_passed_off_as_the_card(rows, exact):
    rows += [
        exact("k/w/fp32/gpu/ranks:1", 100e9, machine="B", own=True),
        exact("m/w/fp32/gpu/ranks:1", 100e9, device="Dear"),
        exact("m/w/fp32/gpu/ranks:2", 10e9, machine="B", own=True, gpus=1, mps=True),
    ]
    assert "Your GPU B has 1.0 times the speed" in answers(rows)["speed"].finding
    assert "Your GPU B (2 ranks sharing 1 GPU under MPS) has" in answers(rows[-2:])["speed"].finding


def test_a_consumer_card_stands_against_the_measured_data_centre_card(rows, market):
    cards = answers(rows, market)["cards"]
    assert cards.finding == (
        "Cheap, the fastest consumer card here, is 1.6 times as fast as the data-centre Dear in "
        "FP32 and 0.080 times in FP64, for k (projected)."
    )
    assert "(projected: 0.063 to 0.10), so about 12 would match it" in cards.remarks[0]


def test_the_fp64_penalty_stands_beside_fp32s_error(rows, market):
    section = answers(rows, market)["precision"]
    [panel] = chart(section, "fp64-penalty").panels
    assert {p.source.device: p.value for p in panel.points} == pytest.approx(
        {"Dear": 2, "CPU A": 4, "Cheap": 40, "Small": 40}
    )
    assert panel.subtitle == "FP32's error: 3.0×10⁻⁶"
    assert "40 times on Cheap (projected), whose FP64 peak is 1/64" in section.finding


def test_no_penalty_is_taken_between_two_sizes(exact):
    cases = ["k/w/fp32/gpu/ranks:1/electrons:100", "k/w/fp64/gpu/ranks:1/electrons:10"]
    assert "precision" not in answers([exact(case, 1e9) for case in cases])


def test_a_card_without_a_price_gets_the_one_at_which_it_breaks_even(rows, market):
    money = answers(rows, market)["money"]
    assert values(chart(money, "per-price")) == pytest.approx(
        {
            ("Cheap", "fp32"): 80e6,
            ("Cheap", "fp64"): 2e6,
            ("Small", "fp32"): 40e6,
            ("Small", "fp64"): 1e6,
        }
    )
    even = chart(money, "break-even")
    assert values(even) == pytest.approx({("Dear", "fp32"): 1250, ("Dear", "fp64"): 25_000})
    assert all(point.projected for point in even.points)
    assert money.finding.startswith("At release prices and your quotes, Cheap gives the most")
    assert money.finding.endswith("25,000 USD in FP64 (projected).")


def test_part_of_a_card_and_several_ranks_get_no_price(exact):
    rows = [
        exact("k/w/fp32/gpu/ranks:1", 1e9, device="Cheap (25% of SMs)"),
        exact("k/w/fp32/gpu/ranks:4", 1e9, device="Small", machine="B"),
    ]
    assert "money" not in answers(rows, ReportContext(cards=CARDS, prices=PRICES))


def test_energy_is_given_for_one_item(rows):
    rows[0] = replace(rows[0], values={"energy_joules": 0.002})
    energy = answers(rows)["energy"]
    assert values(chart(energy, "energy")) == pytest.approx({("Dear", "fp32"): 2e-9})
    assert energy.finding == "Dear spends 2 nJ per cell in k/w, in FP32."


def test_a_card_without_a_reading_does_not_lose_in_silence(exact):
    rows = [
        exact(f"{kernel}/w/fp32/gpu/ranks:1", 1e9, device=card, machine=card, values=extras)
        for kernel in "jk"
        for card in "AB"
        for extras in [{} if (kernel, card) == ("k", "B") else {"energy_joules": 1}]
    ]
    assert answers(rows)["energy"].finding.endswith(" There is no reading for B in k.")


def test_any_kernels_workloads_give_the_size_at_which_the_gpu_overtakes(exact):
    rows = [
        exact(f"k/{size}/fp32/{backend}/ranks:1", rate, items=size, machine=str(machine))
        for machine in range(7)
        for size, gpu in ((100, 0.1e9), (10_000, 10e9 if machine else 0.5e9))
        for backend, rate in (("cpu", 1e9), ("gpu", gpu))
    ]
    section = answers(rows)["crossover"]
    assert "is ahead from about 1,000 cells in k." in section.finding
    assert "not ahead at the largest size run, 10,000 cells, in 1 of 7" in section.remarks[0]
    sizes = {
        p.source.machine: (p.bound, p.low, p.value) for p in chart(section, "crossover").points
    }
    assert sizes["1"] == ("", pytest.approx(100), pytest.approx(1000))
    assert sizes["0"] == (">", pytest.approx(10_000), pytest.approx(10_000))


@pytest.fixture
def ceilings(exact):
    return [
        exact("ceiling/triad/fp32/cpu/ranks:1", 1e9, values={"bytes_per_second": 50e9}),
        exact("ceiling/fma/fp32/cpu/ranks:1", 1e9, values={"flops_per_second": 400e9}),
    ]


def test_a_roofline_sets_a_case_against_its_own_devices_ceilings(rows, ceilings):
    counts = {("A", "k/w/fp32/cpu/ranks:1"): (20e6, 10e6), ("A", "k/w/fp32/gpu/ranks:1"): (1, 1)}
    limits = answers(rows, ReportContext(counts=counts, supporting=ceilings))["limits"]
    [case] = [point for point in chart(limits, "rooflines").points if point.line == "k"]
    assert (case.x, case.value, case.columns["share_of_roof"]) == pytest.approx((2, 80e9, 0.8))

    others = [replace(ceiling, threads=2) for ceiling in ceilings]
    assert "limits" not in answers(rows, ReportContext(counts=counts, supporting=others))


def test_stages_that_overlap_are_not_squeezed_into_the_whole(exact):
    stages = {f"s{number}": 1e-4 * number for number in range(11)}
    drawn = chart(
        answers([exact("k/w/fp32/gpu/ranks:1", 1e9, stages=stages)])["limits"], "k-stages"
    )
    shares = {point.line: point.value for point in drawn.points}
    assert (len(shares), sum(shares.values())) == (8, pytest.approx(5.5))
    assert (shares["s10"], shares["other stages"]) == pytest.approx((1, 0.6))


def test_transports_are_compared_at_the_sizes_that_all_have_run(exact):
    def message(transport, size):
        case = f"ceiling/link-pair/fp32/gpu/ranks:2/pair:0-1/bytes:{size}/transport:{transport}"
        return exact(case, 1e5, gpus=1, values={"bytes_per_second": 1e5 * size})

    rows = [message(name, size) for name in ("ipc", "mpi") for size in (64, 4096)]
    section = answers([*rows, message("ipc", 1 << 20)])["communication"]
    latency, bandwidth = chart(section, "transports").panels
    assert (latency.subtitle, bandwidth.subtitle) == ("64 B", "4 KiB")
    assert (latency.points[0].value, bandwidth.points[0].value) == pytest.approx((1e-5, 4096e5))
    assert latency.points[0].row == ("GPU A: ipc", "2 ranks sharing 1 GPU")


def test_no_finding_rests_on_unlike_timings_without_saying_so(rows, market):
    rows = [
        replace(row, revision=index, values={"energy_joules": 1}) for index, row in enumerate(rows)
    ]
    findings = [section.finding for section in answers(rows, market).values() if section.finding]
    assert len(findings) == 6
    assert all("‡ not like for like" in finding for finding in findings)


def test_a_projection_is_marked_wherever_it_appears(rows, market, ceilings, tmp_path):
    rows[2] = replace(rows[2], values={"flops_per_second": 1e9, "bytes_per_second": 1e9})
    page = write_report(rows + ceilings, [], tmp_path, market).read_text()
    assert "No consumer card here has been measured" in page
    assert "rooflines.svg" in page
    with_projections = set()
    for sheet in tmp_path.glob("*/*.csv"):
        with sheet.open() as file:
            for record in csv.DictReader(file):
                if record["device"] in {"Cheap", "Small"} or sheet.stem == "break-even":
                    assert record["source"] == "projected"
                    with_projections.add(sheet)
                else:
                    assert record.get("source", "measured") == "measured"
    names = {"overview", "fp64-penalty", "per-price", "break-even"}
    assert {sheet.stem for sheet in with_projections} == names
    for sheet in with_projections:
        texts = list(ElementTree.parse(sheet.with_suffix(".svg")).getroot().itertext())
        marked = sum(text.startswith("≈") and text[1].isdigit() for text in texts)
        assert marked == sheet.read_text().count(",projected,0") + 2 * (sheet.stem == "break-even")
        assert any("projected by a model" in text for text in texts)


def test_a_shorter_suite_does_not_pass_for_a_slower_card(exact):
    stem = "k/w/fp32/gpu/ranks:1/electrons:"
    speed = answers(
        [
            exact(f"{stem}1000", 2e9),
            exact(f"{stem}1000000", 100e9),
            exact(f"{stem}1000", 3e9, machine="B", own=True),
        ]
    )["speed"]
    assert speed.finding == (
        "Your GPU B is the fastest of 2 measured devices, at 1.5 times the next. Your GPU B has "
        "1.5 times the speed of the best bundled result. In k, the cards are compared at the most "
        "electrons that all of them ran."
    )
    assert speed.remarks[0].startswith("k/w, 1,000 electrons. In FP32, your GPU B does 3 G")


def test_the_users_own_card_reads_as_a_sentence(rows, market):
    found = answers([replace(row, own=row.backend == "gpu") for row in rows], market)
    assert "as fast as your data-centre Dear in FP32" in found["cards"].finding
    assert ". Your measured Dear, which has no price" in found["money"].finding
    assert ". The measured Dear, which" in answers(rows, market)["money"].finding


def test_a_number_of_cards_is_not_taken_for_a_number_of_hosts(exact):
    machines = ["4x Dear + Xeon", "Dear + Xeon Gold", "Cheap + Dear + EPYC"]
    rows = [exact("k/w/fp32/gpu/ranks:1", 1e9, device="Dear", machine=name) for name in machines]
    assert list(map(ReportData(rows, ReportContext()).name, rows)) == [
        "Dear (in a 4-card machine with Xeon)",
        "Dear (with Xeon Gold)",
        "Dear (with Cheap + EPYC)",
    ]


def test_a_kernels_model_says_what_fp32_loses(h100_rows):
    finding = answers(h100_rows)["precision"].finding
    assert "of the gain (noise level) in avalanche" in finding
    assert "1.6×10⁻⁵ of the forces in pme" in finding


def test_the_gain_of_the_best_depth_is_stated_for_a_grid_beyond_the_cache(exact):
    def halo(case, seconds, **fields):
        return replace(exact(f"halo/{case}", 1 / seconds, device="Dear", **fields), seconds=seconds)

    rows = [
        halo("512/fp32/gpu/ranks:1", 6.0),
        halo("512/fp32/gpu/ranks:1/depth:4", 2.0),
        halo("512/fp32/gpu/ranks:1/depth:8", 3.0),
        halo("512/fp64/gpu/ranks:1/depth:4", 1.0),
        halo("128/fp32/gpu/ranks:1", 6.0, fits_in_cache=True),
        halo("128/fp32/gpu/ranks:1/depth:2", 1.0),
    ]
    (remark,) = questions.details.section(ReportData(rows, ReportContext())).remarks
    assert remark.endswith("the halo on Dear is 3.0 times as fast in FP32 (depth 4).")
