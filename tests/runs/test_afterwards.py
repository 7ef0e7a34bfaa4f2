"""What can be done with stored results alone."""

import shutil

import pytest

import tachisto
from helpers import TINY_DOTS
from tachisto.report.summaries import as_latex, as_markdown
from tachisto.report.text import Table


def test_a_report_is_rebuilt_from_its_runs_after_a_move(command, tmp_path):
    done = command("-m", *TINY_DOTS, "data.distortion=1,5")
    shutil.copytree(done.study / "runs", tmp_path / "elsewhere/dots/runs")
    command("report", tmp_path / "elsewhere/dots")
    for name in ("results.csv", "summary.csv", "summary.md", "summary.tex", "report.html"):
        assert (tmp_path / "elsewhere/dots" / name).read_bytes() == (done.study / name).read_bytes()


def test_studies_are_compared_and_never_pooled(command, tmp_path):
    for name, seeds in (("before", "0,1"), ("after", "1,2")):
        command("-m", *TINY_DOTS, f"study={name}", f"seed={seeds}")
    command("report", tmp_path / "out/before", tmp_path / "out/after")
    summary = (tmp_path / "out/comparison/summary.csv").read_text().splitlines()
    assert [line.split(",")[:2] for line in summary] == [
        ['"study"', '"n"'],
        ['"before"', "2"],
        ['"after"', "2"],
    ]
    assert (
        "study of its own"
        in command(
            "report", tmp_path / "out/before", "--into", tmp_path / "out/after", expect=2
        ).err
    )


def test_a_study_runs_from_python_and_loads_as_frames(tmp_path):
    study = tachisto.run(
        *TINY_DOTS, "data.distortion=1,5", "seed=0,1", "logger=none", f"output={tmp_path}"
    )
    means = study.frame().groupby("data.distortion")["test/accuracy"].mean()
    assert means.tolist() == pytest.approx(study.frame("summary")["test/accuracy_mean"].tolist())
    assert study.frame("items").groupby("data.distortion")[
        "correct"
    ].mean().tolist() == pytest.approx(means.tolist())


def test_a_stored_run_is_run_again_from_its_folder(command):
    done = command("-m", *TINY_DOTS, "data.distortion=1,5")
    (run, _), before = done.runs, done.results
    for name in ("dots-rerun", "dots-rerun-2"):
        again = command("rerun", run)
        assert "Every metric is the same" in again.out and "already run" not in again.err
        assert tachisto.load_study(done.output / name).runs[0].metrics == before[0]["metrics"]


def test_users_text_stays_text_in_markdown_and_latex():
    table = Table("", ["name", "gain"], [["<b>a|b_1 & 50% \\input{x}", "-0.5"]])
    assert r"| \<b\>a\|b\_1 \& 50% \\input{x} | -0.5 |" in as_markdown(table)
    assert r"a\textbar{}b\_1 \& 50\% \textbackslash{}input\{x\} & $-$0.5 \\" in as_latex(table)
