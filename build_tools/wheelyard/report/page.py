"""Write a build's report beside its wheels, as an HTML page that loads nothing.

A report is written even if jobs fail, and a failure to write it is only a warning. All text is
escaped, so that a log or a file name cannot add markup.
"""

import os
from pathlib import Path
from urllib.parse import quote

from wheelyard import __version__, templating, units
from wheelyard.cache import digest
from wheelyard.report.grids import grids_of, matrix_of, unread_variants
from wheelyard.report.run import KIND_TITLES, Run, shown
from wheelyard.report.summary import render_summary
from wheelyard.system.files import locked, replacing

_LONGEST_LABEL = 32


def write_report(run: Run) -> Path:
    """Return the page's path. The summary has the same name, with `.md`."""
    stem = f"wheelyard-report-{_label(run)}"
    page = run.out / f"{stem}.html"
    files = {page: render_page(run), page.with_suffix(".md"): render_summary(run, page.name)}
    with locked(run.out):
        for file, text in files.items():
            with replacing(file) as stream:
                stream.write(text.encode())
    return page


def append_to_step_summary(page: Path) -> None:
    if file := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(file).open("ab") as stream:
            stream.write(b"\n" + page.with_suffix(".md").read_bytes())


def _label(run: Run) -> str:
    """The same for the same jobs, and different for other jobs, whose folders may be merged."""
    jobs = {row.job.name: row.job.variant for row in run.rows if not row.is_sdist}
    unique = digest(shown(run.project), run.machine, sorted(jobs))[:8]
    first, *others = set(jobs.values())
    return unique if others else f"{first[:_LONGEST_LABEL]}-{unique}"


def render_page(run: Run) -> str:
    environment = templating.environment(Path(__file__).with_name("templates"), finalize=_finalize)
    environment.filters |= {
        "size": units.size,
        "duration": units.duration,
        "counted": units.counted,
        "percent": lambda part, whole: f"{100 * part / (whole or 1):.2f}%",
        "link": lambda file: "./" + quote(bytes(file.relative_to(run.out))),
    }
    return environment.get_template("page.html.j2").render(
        run=run,
        matrix=matrix_of(run),
        grids=grids_of(run),
        unread=unread_variants(run),
        kinds=KIND_TITLES,
        version=__version__,
    )


def _finalize(value: object) -> object:
    """Every expression passes here before it is escaped. A macro's output has passed already."""
    return value if hasattr(value, "__html__") else shown(str(value))
