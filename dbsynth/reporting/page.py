"""A report as one HTML page. The template escapes every name and value."""

from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from dbsynth.display import counted, printable
from dbsynth.reporting.diagram import WIDTH, lay_out
from dbsynth.reporting.findings import SCORES

# The lowest score of each colour.
GRADES = {"good": 0.9, "fair": 0.75, "poor": 0.5, "bad": 0.0}
# With more tables than this, their sections start closed.
OPEN_TABLES = 12
PLOT_WIDTH, PLOT_HEIGHT = 240, 84


def render_page(report: Mapping[str, Any]) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: (
            printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
        ),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "grade": _grade,
        "score": lambda score: "–" if score is None else f"{score:.2f}",
        "number": "{:,}".format,
        "percent": _percent,
        "counted": counted,
        "shortened": _shortened,
        "outline": _outline,
    }
    checks = [*report["integrity"], *report["privacy"]]
    return environment.get_template("report.html").render(
        report,
        diagram=lay_out({table["name"]: table["parents"] for table in report["tables"]}),
        faulty={finding["table"] for check in checks for finding in check["findings"] if finding["fault"]},
        numbers={table["name"]: at for at, table in enumerate(report["tables"])},
        opened=len(report["tables"]) <= OPEN_TABLES,
        titles=SCORES,
        grades=GRADES,
        width=WIDTH,
        plot_size=(PLOT_WIDTH, PLOT_HEIGHT),
    )


def _grade(score: float | None) -> str:
    return (
        "none" if score is None else next(name for name, least in GRADES.items() if round(score, 2) >= least)
    )


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"


def _shortened(text: str, room: int) -> str:
    """Both ends stay, since related tables often share a long prefix."""
    return text if len(text) <= room else f"{text[: room // 3]}…{text[room // 3 - room + 1 :]}"


def _outline(shares: Sequence[float], tallest: float) -> str:
    """The SVG path over a histogram's bars."""
    scale, width = (PLOT_HEIGHT - 2) / (tallest or 1), PLOT_WIDTH / len(shares)
    steps = (f"V{PLOT_HEIGHT - share * scale:.1f}H{(at + 1) * width:.1f}" for at, share in enumerate(shares))
    return f"M0 {PLOT_HEIGHT}{''.join(steps)}V{PLOT_HEIGHT}"
