"""A page's folder holds the figures of that page, and all the user's files."""

import re

import pytest

from flopwise.gate.history_page import write_history
from flopwise.report.page import write_report
from flopwise.scaling.page import write_scaling
from flopwise_plots.folder import FIGURES, draft_of, signature
from flopwise_plots.series import HistoryPoint, Series


def publish(folder, text, *names):
    with draft_of(folder, "report") as draft:
        links = "".join(f'<a href="{FIGURES}/{name}">' for name in names)
        (draft / "index.html").write_text(f"{signature('report')} {links}")
        for name in names:
            (draft / FIGURES / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in (folder / FIGURES).iterdir()}


def test_earlier_figures_go_and_the_users_files_and_edits_stay(tmp_path):
    publish(tmp_path, "old", "gone.svg", "again.svg", "edited.svg", "edited-again.svg")
    figures = tmp_path / FIGURES
    for name in ("gone.png", "edited.svg", "edited-again.svg", "clash.svg", "../outside"):
        (figures / name).write_text("mine")
    (figures / "link.svg").symlink_to(tmp_path / "outside")
    publish(tmp_path, "new", "again.svg", "edited-again.svg", "clash.svg", "link.svg")
    redrawn = ["edited-again.svg", "clash.svg", "link.svg"]
    assert contents(tmp_path) == {
        **dict.fromkeys(["again.svg", *redrawn], "new"),
        **dict.fromkeys(["gone.png", "edited.svg", *(f"{name}.1.bak" for name in redrawn)], "mine"),
    }
    assert (tmp_path / "outside").read_text() == "mine"


def test_a_page_without_checksums_names_its_figures_by_links(tmp_path):
    publish(tmp_path, "old", "gone.svg")
    (tmp_path / FIGURES / "mine.svg").write_text("mine")
    page = tmp_path / "index.html"
    page.write_text(page.read_text().partition("\n")[0])
    publish(tmp_path, "new", "new.svg")
    assert contents(tmp_path) == {"mine.svg": "mine", "new.svg": "new"}


def test_a_page_is_kept_only_if_it_was_edited(tmp_path):
    publish(tmp_path, "first", "a.svg")
    publish(tmp_path, "second", "a.svg")
    page = tmp_path / "index.html"
    edited = page.read_text() + "<p>A note</p>"
    page.write_text(edited)
    publish(tmp_path, "third", "a.svg")
    assert [path.read_text() for path in tmp_path.glob("*.bak")] == [edited]


def test_an_interrupted_page_leaves_the_earlier_one_whole(tmp_path):
    publish(tmp_path, "old", "a.svg")
    page = (tmp_path / "index.html").read_text()
    with pytest.raises(KeyboardInterrupt), draft_of(tmp_path, "report") as draft:
        (draft / FIGURES / "a.svg").write_text("new")
        raise KeyboardInterrupt
    assert (contents(tmp_path), (tmp_path / "index.html").read_text()) == ({"a.svg": "old"}, page)


def assert_only_linked_figures(page):
    linked = set(re.findall(rf'href="{FIGURES}/([^"]+)"', page.read_text()))
    assert linked == {path.name for path in (page.parent / FIGURES).iterdir()}


def test_a_report_of_another_kernel(row, tmp_path):
    for kernel in ("first", "second"):
        page = write_report([row(f"{kernel}/w/fp32/gpu/ranks:1", 2e9)], [], tmp_path)
        assert list(tmp_path.glob(f"*/{kernel}*.svg"))
    assert_only_linked_figures(page)


def test_a_history_of_fewer_cases(tmp_path):
    series = [
        Series(str(n), "", 1, [], [], [], [HistoryPoint("a", "a", "a", 1, 1)]) for n in range(9)
    ]
    write_history(series, tmp_path)
    assert list(tmp_path.glob("*/history-2.svg"))
    assert_only_linked_figures(write_history(series[:1], tmp_path))


def test_a_scaling_page_without_the_earlier_sweep(tmp_path):
    html = write_scaling([], [], [], tmp_path, 85).read_text()
    (tmp_path / FIGURES / "earlier.svg").touch()
    (tmp_path / "index.html").write_text(f'{html}<a href="{FIGURES}/earlier.svg">')
    assert_only_linked_figures(write_scaling([], [], [], tmp_path, 85))
