"""Tables of timings, as people save them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flopwise.base.errors import InputError
from flopwise.inputs.study import MOST_COUNTS, MOST_SERIES, read_studies
from flopwise.inputs.study_titles import axis_of, quantity_of


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, *columns, name="t.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_studies(tmp_path / name, columns)

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        "gpus,seconds\n4,1280.5\n1024,6.55\n",
        "\ufeffGPUs;Time (s)\r\n4;1.280,5\r\n1.024;6,55\r\n;\r\n",
        "sep=;\nNumber of GPUs;Wall time [s];Notes\n1024;6,55;\n4;1 280,5;cold start\n",
        'n_gpus,t/s\n4,"1,280.50"\n"1,024",6.55\n',
        'gpus,seconds\n4,"1280,5"\n1024,"6,55"\n',
        "# GPUs\ttime_s\n# a remark\n4\t1.2805E+03\n1024\t655e-2\n".encode("utf-16"),
        "My study,,\n,,\n,gpus,seconds\n,4.0,1280.5\n,1024.0,6.55\n,,\n,Average,643.5\n",
        ",gpus,seconds,speedup,efficiency,GPU-hours\n0,4,1280.5,1,100%,1\n1,1024,6.55,195,76%,2\n",
        "gpus,elapsed\n4,00:21:20.5\n1024,0-00:00:06.55\n",
        "JobID|GPUs|Elapsed|State\n7|4|00:21:20.5|COMPLETED\n7.batch|1|00:21:21|COMPLETED\n"
        "8|8|00:00:01|FAILED\n9|1024|00:00:06.55|COMPLETED\n9.0|1024|00:00:05|COMPLETED\n",
        "gpus,Wall t (s),Core t (s)\n4,1280.5,5122\n1024,6.55,6707\n",
        "gpus,time (mm:ss)\n4,21:20.5\n1024,0:06.55\n",
        "GPUs,Time\n[-],[s]\n4,1280.5\n1024,6.55\n",
        "gpus,time\n4,1280.5 s\n1024,6550 ms\n",
        "gpus,seconds\n2,OOM\n4,1280.5\n8,#N/A\n1024,6.55\n2048,\n",
        "nodes,gpus,gpus/node,seconds,date\n1,4,4,1280.5,2026-01-02\n256,1024,4,6.55,2026-01-03\n",
        "GPU,GPUs,seconds\nA100,4,1280.5\nA100,1024,6.55\n",
        "| gpus | seconds |\n| 4 GPUs | 1280.5 |\n| 1024 GPUs | 6.55 |\n",
    ],
)
def test_an_ordinary_file_reads_as_a_clean_one(read, text):
    (study,) = read(text)
    assert (study.axis, study.weak, study.quantity.seconds) == ("gpus", False, 1)
    assert list(study.figures) == [4, 1024]
    assert [*study.figures[4], *study.figures[1024]] == pytest.approx([1280.5, 6.55])


@pytest.mark.parametrize("text", ["gpus,s\n1,12.800\n2,6.550", "gpus;s\n1;12,800\n2;6,550"])
def test_three_decimals_follow_the_delimiter(read, text):
    assert read(text)[0].figures == {1: [12.8], 2: [6.55]}


@pytest.mark.parametrize(
    ("title", "is_rate", "seconds", "work"),
    [
        ("seconds_per_step", False, 1, "step"),
        ("ms/step", False, 1e-3, "step"),
        ("Time per step (ms)", False, 1e-3, "step"),
        ("Time per time step in µs", False, 1e-6, "time step"),
        ("stepTime_us", False, 1e-6, "step"),
        ("Wall time (min)", False, 60, ""),
        ("min time (s)", False, 1, ""),
        ("min time", False, None, ""),
        ("hours/ns", False, 3600, "ns"),
        ("Time / ms", False, 1e-3, ""),
        ("end-to-end time (s)", False, 1, ""),
        ("Wall time (s/day)", False, 1, "day"),
        ("time per day (s)", False, 1, "day"),
        ("seconds per simulated day", False, 1, "simulated day"),
        ("Performance (time per step)", False, None, "step"),
        ("time 3-D", False, None, ""),
        ("simulated days per wall day", True, 86400, "simulated days"),
        ("Time (ns/day)", True, 86400, "ns"),
        ("steps/ms", True, 1e-3, "steps"),
        ("runtime", False, None, ""),
        ("ns/day", True, 86400, "ns"),
        ("Performance (ns/day)", True, 86400, "ns"),
        ("time steps per second", True, 1, "time steps"),
        ("Mcells/s", True, 1, "Mcells"),
        ("MLUPS", True, 1, "MLUP"),
        ("SYPD", True, 86400, "year"),
        ("throughput", True, None, ""),
    ],
)
def test_a_title_says_what_its_figures_are(title, is_rate, seconds, work):
    quantity = quantity_of(title)
    assert (quantity.is_rate, quantity.seconds, quantity.work) == (is_rate, seconds, work)


@pytest.mark.parametrize(
    ("title", "axis"),
    [
        ("NNodes", "nodes"),
        ("# of MPI ranks", "ranks"),
        ("nprocs", "ranks"),
        ("numCores", "cores"),
        ("OMP_NUM_THREADS", "threads"),
        ("GPU count", "gpus"),
        ("gpus per node", ""),
        ("GPU-hours", ""),
    ],
)
def test_a_title_says_what_is_counted(title, axis):
    assert axis_of(title) == axis


def test_repeats_series_and_scaling(read):
    studies = read(
        "code,cores,run,scaling,s\nA,2,1,Strong,8\nA,2,2,strong,9\nA,4,1,strong,5\n"
        "B,2,1,strong,7\nB,4,1,strong,4\nA,2,1,weak scaling,3\nA,4,1,weak,3.5\n"
    )
    assert [(s.series, s.weak, s.figures) for s in studies] == [
        ("A", False, {2: [8, 9], 4: [5]}),
        ("B", False, {2: [7], 4: [4]}),
        ("A", True, {2: [3], 4: [3.5]}),
    ]


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("atoms,gpus,s\n10,1,8\n10,2,5\n20,1,9\n20,2,6", (), {"atoms 10": [8], "atoms 20": [9]}),
        ("net,gpus,s\nib,1,8\nib,2,5\neth,1,9\neth,2,6", (), {"net ib": [8], "net eth": [9]}),
        ("gpus,s,joules\n1,8,70\n1,9,71\n2,5,80\n2,6,81", (), {"": [8, 9]}),
        ("gpus,s,run\n1,8,1\n2,4,1\n1,1,2\n2,1,2", (), {"": [8, 1]}),
        ("gpus,run 1 (s),run 2 (s)\n1,8,9\n2,5,", (), {"": [8, 9]}),
        ("gpus,old (s),new (s)\n1,8,9\n2,5,6", ("2", "NEW (s)"), {"old (s)": [8], "new (s)": [9]}),
    ],
)
def test_unlike_runs_are_never_pooled(read, text, columns, expected):
    assert {study.series: study.figures[1] for study in read(text, *columns)} == expected


def test_other_numbers_may_show_the_decimal_mark(read):
    assert read('gpus,s,speedup\n1,"12,800",1\n2,"6,550",1.95')[0].figures[1] == [12800]
    assert read("cores;s\n512;12.800\n1.024;6.550")[0].figures[1024] == [6550]


def test_sizes_at_other_counts_are_other_studies(read):
    studies = read("grid,gpus,s\n512,1,8\n512,2,5\n1024,8,9\n1024,16,6")
    assert [study.series for study in studies] == ["grid 512", "grid 1024"]


def test_weak_scaling_may_be_said_once(read):
    assert not read("gpus,s\n1,8\n2,5", name="weakly_compressible.csv")[0].weak
    assert read("gpus,s\n1,8\n2,9", name="lbm_weak.csv")[0].weak
    assert read("Weak scaling\ngpus,cells,s\n1,10,8\n2,20,9")[0].weak


def test_the_count_is_the_one_that_the_others_follow(read):
    (study,) = read("nodes,cores,s\n1,64,8\n1,128,5\n2,256,3")
    assert (study.axis, study.nodes) == ("cores", {64: 1, 128: 1, 256: 2})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("4,12.8\n8,6.5", "no column is titled gpus"),
        ("gpus,A100\n1,8\n2,5", "whether 'A100' has wall times or throughputs"),
        ("gpus,s/day\n1,8\n2,5", "whether 's/day' has wall times"),
        ("gpus,GPU-hours\n1,8\n2,9", "whether 'GPU-hours' has wall times"),
        ("gpus,end-to-end time (s),io time (s)\n1,8,1\n2,5,1", "choose with --column"),
        ("gpus,cells,s,scaling\n1,10,8,strong\n2,20,8,strong", "'cells' changes along the curve"),
        ("gpus,steps,s\n1,10,8\n2,20,8", "give the time of one step"),
        ("Weak lensing\ngpus,s\n1,8\n2,5", "may mean weak scaling"),
        ("gpus,total_s,io_s\n1,8,1\n2,5,1", "choose with --column"),
        ("gpus,s\n1,12,8\n2,6,5", "line 2: this row has more cells"),
        ('gpus,s\n1,"12,800"\n2,"6,550"', "it may be 12.8 or 12800"),
        ("gpus;s\n1;12.800\n2;6.550", "it may be 12.8 or 12800"),
        ("gpus;s\n1;12.8\n2;6,5", "others a decimal comma"),
        ("gpus,s\n1,8\n2,-5", "line 3: cannot use '-5'"),
        ("gpus,s\n1,8\n2,0", "lies between"),
        ("gpus,s\n1,8\n2,1e999", "lies between"),
        ("gpus,s\n1,8\n2.5,5", "a whole number"),
        ("gpus,s\n0,8\n2,5", "a whole number"),
        ("gpus,s\n1,8\n2k,5", "cannot use '2k'"),
        ("gpus,s\n1,8\n-2,5", "cannot use '-2'"),
        ("gpus,s\n1,8\n,9\n2,5", "line 3: this row has a timing and no count"),
        ("gpus,time\n1,12:30\n2,6:10", "hours:minutes:seconds"),
        ("gpus,time\n1,8 s\n2,5", "unlike the rest"),
        ("gpus,s\n1,8\n1,9", "no series has timings at two counts"),
        ("gpus,s,scaling\n1,8,strong\n2,5,", "neither `strong` nor `weak`"),
        ("series,gpus,s\nA,1,8\n,2,5", "fill it down"),
        ("gpus,s\n1,8\n2,5\nWeak,\n1,3\n2,3", "line 4: this line divides the table"),
        ("gpus,s\n1,8\n2,5\ngpus,s\n1,3\n2,3", "line 4: this line divides the table"),
        ("gpus,s\n1,8\n2,4\n1,1\n2,1", "differ 4.0 times over"),
        ("gpus,cells,s\n1,10,8\n2,20,8", "say `weak` in a `scaling` column"),
        ("ranks,threads,s\n1,4,8\n2,2,7\n4,1,6", "the count is not clear"),
        ("nodes,gpus per node,s\n1,1,8\n1,2,5\n2,2,3", "add a column with the total"),
        ("nodes,cells/s/GPU\n1,8\n2,7", "is for each of the gpus"),
        ("gpus,s\n" + "".join(f"{n + 1},1\n" for n in range(MOST_COUNTS + 1)), "more than 256"),
        (
            "name,gpus,s\n" + "".join(f"a{n},1,2\na{n},2,1\n" for n in range(MOST_SERIES + 1)),
            "the limit is 24",
        ),
        (b"PK\x03\x04", "save the sheet as CSV"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_unclear_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError) as refusal:
        read(text)
    assert cause in str(refusal.value)


_CELLS = st.sampled_from(
    ["", "1", "2", "4", "0.5", "1,5", "1e400", "weak", "x", "#", "1:02:03", '"']
)
_TITLES = st.sampled_from(["gpus", "nodes", "s", "ns/day", "time", "scaling", "name", "size", "x"])


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(_TITLES, max_size=3), st.lists(st.lists(_CELLS, max_size=3), max_size=3))
def test_any_table_is_read_or_refused(tmp_path_factory, titles, rows):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    lines = [["ranks", "ms", *titles], *([str(2**n), "3", *row] for n, row in enumerate(rows))]
    path.write_text("\n".join(map(",".join, lines)))
    try:
        studies = read_studies(path)
    except InputError as error:
        studies = str(error)
    assert str(path) in studies if isinstance(studies, str) else len(studies[0].figures) > 1
