"""Writes report.html, one self-contained page, and its figures as SVG and PNG."""

import base64
import pkgutil
import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import jinja2
import matplotlib
import yaml

from tachisto.records.files import table_text
from tachisto.records.identity import without_identifiers
from tachisto.records.own_files import OwnFiles
from tachisto.records.run import built_in
from tachisto.records.study import Study
from tachisto.report import overview
from tachisto.report.figures import STYLE, Plot, axis_plot, learning_curves
from tachisto.report.fonts import notes_on
from tachisto.report.galleries import gallery_plots
from tachisto.report.summaries import as_latex, as_markdown
from tachisto.report.text import Table

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("tachisto.report", ""), autoescape=True)


@dataclass(frozen=True)
class SavedFigure:
    title: str
    caption: str
    png: Path
    private: bool
    svg_base64: str


@dataclass(frozen=True)
class Report:
    path: Path
    figures: list[SavedFigure]


def write_study(study: Study, trusted: Collection[str] | bool = ()) -> Report:
    """Everything outside `runs/`, from the stored runs alone.

    Sections from outside tachisto are drawn if their function is `trusted`, or if all are.
    """
    own, summary = OwnFiles(study.folder), overview.summary_table(study, study.headline)
    rows = {
        "results": study.results(),
        "summary": study.summary(),
        "differences": study.differences(),
    }
    tables = {f"{name}.csv": table_text(rows[name]) for name in rows if rows[name]}
    tables |= {"summary.md": as_markdown(summary), "summary.tex": as_latex(summary)}
    own.write(tables)
    files: dict[str, str | bytes] = {}
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # Only of an SVG file's text, which is set by the viewer.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        sections = [
            _drawn(section, study.folder, files) if isinstance(section, Plot) else section
            for section in _sections(study, trusted)
            if section and (isinstance(section, Plot) or section.rows)
        ]
    own.write(files | {"report.html": _page(study, sections)})
    own.keep_only([*tables, *files, "report.html"])
    figures = [section for section in sections if isinstance(section, SavedFigure)]
    return Report(study.folder / "report.html", figures)


def _page(study: Study, sections: list[Table | SavedFigure]) -> str:
    latest, firsts = study.latest, [run for c in study.conditions for run in c.runs[:1]]
    names = "".join(str(run.details.get("classes", "")) for run in firsts)
    return _TEMPLATES.get_template("page.html").render(
        name=study.folder.name,
        description=latest.config.get("description"),
        notes=dict.fromkeys(
            [*(n for run in firsts for n in run.result["notes"]), *notes_on(names)]
        ),
        sections=sections,
        config=yaml.safe_dump(
            without_identifiers(latest.config), sort_keys=False, allow_unicode=True
        ),
        provenance=yaml.safe_dump(latest.result["provenance"], sort_keys=False),
    )


def _sections(study: Study, trusted: Collection[str] | bool) -> Iterator[Table | Plot | None]:
    finished = [condition for condition in study.conditions if condition.runs]
    yield from gallery_plots(finished, opening=True)
    yield from overview.fact_tables(finished)
    yield overview.summary_table(study, study.headline)
    yield overview.published_table(study)
    if study.headline:
        yield from (axis_plot(study, axis, study.headline[:6]) for axis in study.axes)
    yield overview.differences_table(study)
    yield learning_curves(study)
    named = [condition.runs[0].result.get("sections", []) for condition in finished]
    for name in dict.fromkeys(name for own in named for name in own):
        allowed = trusted if isinstance(trusted, bool) else name in trusted
        if draw := built_in(name) or (allowed and pkgutil.resolve_name(name)):
            yield from draw(
                study, [c for c, own in zip(finished, named, strict=True) if name in own]
            )
        else:
            note = "That is code from outside tachisto. To let it run, give `report` --trust."
            yield Table("Sections that are left out", ["drawn by"], [[name]], note)
    yield from gallery_plots(finished, opening=False)
    every_metric = overview.summary_table(study, study.metrics, "Every metric")
    every_metric.folded = True
    yield every_metric
    yield overview.runs_table(study)


def _drawn(plot: Plot, folder: Path, files: dict[str, str | bytes]) -> SavedFigure:
    """Its two files are added to `files`."""
    name = "figures/" + re.sub(r"\W+", "_", plot.name)
    files[f"{name}.png"], files[f"{name}.svg"] = _, svg = plot.draw()
    encoded = base64.b64encode(svg).decode()
    return SavedFigure(plot.title, plot.caption, folder / f"{name}.png", plot.private, encoded)
