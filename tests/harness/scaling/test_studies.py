"""From a table of timings to a proposal's table and figures. The timings are made up."""

import base64
import csv
import io
import json
import re
from xml.etree import ElementTree

import pytest
from fontTools.ttLib import TTFont
from PIL import Image

from flopwise.base.errors import InputError
from flopwise.inputs.study import read_studies
from flopwise.scaling.labels import relabelled
from flopwise.scaling.proposal import ProposalTerms, proposals
from flopwise.scaling.studies import study_curves
from flopwise_plots import canvas
from flopwise_plots.charts import PlateChart
from flopwise_plots.pages import draw

AMDAHL = "gpus,s/step\n" + "".join(f"{n},{96 / n + 1}\n" for n in (4, 8, 16, 32))


@pytest.fixture
def curves(tmp_path):
    def of(text, project=None, gpus_per_node=None):
        (tmp_path / "app.csv").write_text(text)
        studies = read_studies(tmp_path / "app.csv")
        return study_curves(studies, project=project, gpus_per_node=gpus_per_node)

    return of


@pytest.mark.parametrize(
    ("title", "scaling", "figures", "seconds"),
    [
        ("ms", "strong", (10, 6.25), 0.00625),
        ("steps/s", "strong", (10, 16), 1 / 16),
        ("ns/day", "strong", (10, 16), 5400),
        ("cells/s/GPU", "strong", (10, 8), 1 / 64),
        ("throughput", "strong", (10, 16), None),
        ("time", "strong", (10, 6.25), None),
        ("minutes", "weak", (10, 12.5), 750),
        ("ns/day", "weak", (10, 8), 10800),
        ("cells/s", "weak", (10, 16), 1 / 16),
        ("cells/s/GPU", "weak", (10, 8), 1 / 64),
    ],
)
def test_every_kind_of_figure_gives_the_same_efficiency(curves, title, scaling, figures, seconds):
    (curve,) = curves(f"gpus,scaling,{title}\n4,{scaling},{figures[0]}\n8,{scaling},{figures[1]}")
    point = curve.points[1]
    assert (point.speedup, point.efficiency, point.seconds) == pytest.approx((1.6, 0.8, seconds))


@pytest.mark.parametrize(
    ("title", "scaling", "figure"),
    [
        ("s", "strong", lambda n: 96 / n + 1),
        ("ns/day", "strong", lambda n: 1 / (96 / n + 1)),
        ("s", "weak", lambda n: 96 + n),
        ("ns/day", "weak", lambda n: 1 / (96 + n)),
        ("cells/s", "weak", lambda n: n / (96 + n)),
        ("cells/s/GPU", "weak", lambda n: 1 / (96 + n)),
    ],
)
def test_every_kind_of_figure_is_projected_by_the_same_law(curves, title, scaling, figure):
    rows = "".join(f"{n},{scaling},{figure(n)}\n" for n in (4, 8, 16, 32))
    _, projected = curves(f"gpus,scaling,{title}\n{rows}", project=200)[0].parts()
    assert [point.count for point in projected.points] == [64, 128, 200]
    for point in projected.points:
        assert point.value_low < point.value == pytest.approx(figure(point.count))
        assert point.efficiency_high > point.efficiency == pytest.approx(100 / (96 + point.count))
        assert point.fastest_seconds < point.seconds < point.slowest_seconds


def test_repeats_give_a_median_and_a_spread(curves):
    (curve,) = curves("nodes,s\n2,9\n2,10\n2,12\n6,4\n6,5\n6,20\n")
    point = curve.points[1]
    assert (point.speedup_low, point.speedup, point.speedup_high) == pytest.approx((0.45, 2, 3))
    assert (point.runs, point.fastest_seconds, point.slowest_seconds) == (3, 4, 20)


def test_nothing_is_projected_within_the_timings(curves):
    assert [part.source for part in curves(AMDAHL, project=32)[0].parts()] == ["measured"]


def test_the_table_has_the_hours_and_the_largest_count(curves):
    (table,) = proposals(curves(AMDAHL, gpus_per_node=8), ProposalTerms(work=3600, efficiency=60))
    rows = {row.count: row for row in table.rows}
    assert (rows[4].seconds_to_solution, rows[4].hours, rows[4].node_hours) == (90_000, 100, 25)
    assert (rows[128].hours, rows[128].node_hours) == pytest.approx((224, 28))
    assert (table.largest_measured, table.largest_projected) == (32, 64)
    (strict,) = proposals(curves(AMDAHL), ProposalTerms(efficiency=80))
    assert (strict.largest_measured, strict.largest_projected) == (16, None)


@pytest.mark.parametrize(
    ("nodes", "gpus_per_node", "projected"),
    [((1, 1, 1), None, [None, None]), ((1, 1, 1), 8, [1, 2]), ((1, 1, 2), None, [4, 8])],
)
def test_nodes_are_projected_only_where_their_size_is_known(
    curves, nodes, gpus_per_node, projected
):
    rows = "".join(f"{n},{gpus},{8 / gpus + 1}\n" for n, gpus in zip(nodes, (1, 2, 4), strict=True))
    (curve,) = curves(f"nodes,gpus,s\n{rows}", gpus_per_node=gpus_per_node)
    assert [point.nodes for point in curve.further] == projected


def test_work_is_in_one_unit(curves):
    steps = curves("nodes,time per 1000 steps (s)\n1,36\n2,18")
    (table,) = proposals(steps, ProposalTerms(work=200_000, gpus_per_node=4))
    assert (table.rows[1].hours, table.rows[1].gpu_hours) == pytest.approx((2, 8))
    with pytest.raises(InputError, match="at once"):
        proposals(steps + curves("nodes,ns/day\n1,1\n2,2"), ProposalTerms(work=5))


def test_labels_are_changed_by_name(curves):
    two = curves("series,gpus,s\nN=1,1,2\nN=1,2,1\nb,1,2\nb,2,1")
    assert [curve.label for curve in relabelled(two, ["N=1=x = y"])] == ["x = y", "b"]
    assert {curve.label for curve in relabelled(curves(AMDAHL), ["Mine"])} == {"Mine"}
    with pytest.raises(InputError, match="There are 'N=1' and 'b'"):
        relabelled(two, ["c=d"])


@pytest.mark.parametrize("width_mm", [40, 85, 180])
def test_a_panel_holds_its_text_and_tells_its_curves_apart(curves, width_mm):
    names = ("a", "A label that is far too long for one line of a narrow column in any journal")
    rows = "".join(f"{name},{n},{96 / n + 1}\n" for name in names for n in (96, 1000, 1024))
    chart = PlateChart(
        name="",
        title="Title",
        subtitle="",
        curves=curves(f"series,cores,s\n{rows}", project=100_000),
        panel="time",
        width_mm=width_mm,
    )
    with canvas.style():
        figure = draw(chart).figure
        figure.draw_without_rendering()
    texts = {text.get_text(): text.get_window_extent() for text in figure.texts}
    assert {"96", "100000", "Cores", "Projected"} <= texts.keys()
    assert "Title" not in texts
    assert names[1] in " ".join(texts)
    for text, box in texts.items():
        assert figure.bbox.contains(*box.min), text
        assert figure.bbox.contains(*box.max), text
    assert {line.get_marker() for line in figure.axes[0].lines} >= {"o", "s"}


def test_one_command_gives_the_figure_and_the_table(flopwise, tmp_path):
    (table := tmp_path / "app.csv").write_text(AMDAHL)
    label = "=<b>$x^$</b>"
    options = ("--work", 3600, "--width-mm", 85, "--label", f"app={label}", "--json")
    done = flopwise("scale", table, "-o", tmp_path, *options)
    assert done.returncode == 0, done.stderr
    answer, figures = json.loads(done.stdout), tmp_path / "flopwise-figures"
    assert [point["count"] for point in answer["sweeps"][0]["points"]] == [4, 8, 16, 32]
    assert [point["count"] for point in answer["projections"][0]["points"]] == [64, 128]
    assert answer["proposals"][0]["largest_measured_count"] == 32
    with (figures / "proposal.csv").open() as sheet:
        lines = [
            (row["label"], row["source"], float(row["hours"])) for row in csv.DictReader(sheet)
        ]
    assert lines[3:5] == [
        (f"'{label}", "measured", 128),
        (f"'{label}", "projected", pytest.approx(160)),
    ]
    assert "<b>" not in (tmp_path / "index.html").read_text()
    assert table.read_text() == AMDAHL

    stem = figures / "own-strong-gpus-time"
    pdf, svg = stem.with_suffix(".pdf").read_bytes(), stem.with_suffix(".svg").read_text()
    assert float(re.search(rb"MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(85 / 25.4 * 72)
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    assert {label, "Time to solution (h)"} <= set(ElementTree.fromstring(svg).itertext())
    font = TTFont(io.BytesIO(base64.b64decode(re.search(r"base64,([^)]+)", svg)[1])))
    assert set(map(ord, label)) <= font.getBestCmap().keys()
    with Image.open(stem.with_suffix(".png")) as image:
        assert image.width / image.info["dpi"][0] * 25.4 == pytest.approx(85, abs=0.1)


@pytest.mark.parametrize(
    ("with_table", "options", "cause"),
    [
        (True, ("--size", "64"), "--size is for flopwise's own kernels"),
        (False, ("--work", "5"), "--work is for a CSV table"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(flopwise, tmp_path, with_table, options, cause):
    done = flopwise("scale", tmp_path / ("a.csv" if with_table else "a.json"), *options)
    assert (done.returncode, cause in done.stderr) == (2, True)
