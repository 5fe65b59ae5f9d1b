"""A report's summary for the terminal."""

from collections.abc import Mapping
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from dbsynth.display import printable
from dbsynth.reporting.findings import SCORES, Status

# The page and the JSON list every finding.
MOST_FINDINGS = 8
WEAKEST_TABLES = 3
STYLES = {Status.PASS: "green", Status.SKIPPED: "dim", Status.WARNING: "yellow", Status.FAULT: "bold red"}


def render_text(report: Mapping[str, Any]) -> RenderableType:
    grid = Table.grid(Column(no_wrap=True), Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))

    def add(name: str, status: Text | str, text: str, style: str = "") -> None:
        grid.add_row(Text(name), status, Text(printable(text), style))

    for section in ("integrity", "privacy"):
        grid.add_row(Text(section.capitalize(), "bold cyan"))
        for check in report[section]:
            add(f"  {check['name']}", Text(check["status"], STYLES[check["status"]]), check["summary"])
            findings = sorted(check["findings"], key=lambda finding: not finding["fault"])
            for finding in findings[:MOST_FINDINGS]:
                text = ": ".join(filter(None, (finding["table"], finding["text"])))
                add("", "", text, "red" if finding["fault"] else "yellow")
            if findings[MOST_FINDINGS:]:
                add("", "", f"and {len(findings) - MOST_FINDINGS:,} more; see --html or --json", "dim")
    if report["kept"]:
        add("  Kept", "", ", ".join(report["kept"]))
    grid.add_row(
        Text("Fidelity", "bold cyan"), "", Text("1.00 means that a classifier sees no difference.", "dim")
    )
    for metric, title in SCORES.items():
        if (score := report["fidelity"][metric]) is not None:
            weakest = sorted(_parts(report, metric))[:WEAKEST_TABLES]
            add(f"  {title}", f"{score:.2f}", "lowest: " + ", ".join(f"{n} {s:.2f}" for s, n in weakest))
    notes = [Text.assemble(("Note: ", "yellow"), printable(note)) for note in report["notes"]]
    verdict = f"{'Passed' if report['passed'] else 'Failed'}. {report['verdict']}"
    return Group(grid, *notes, "", Text(verdict, "bold green" if report["passed"] else "bold red"))


def _parts(report: Mapping[str, Any], metric: str) -> list[tuple[float, str]]:
    tables = report["tables"]
    if metric == "pc_ld":
        return [
            (min(table["link_scores"].values()), table["name"]) for table in tables if table["link_scores"]
        ]
    return [(table["scores"][metric], table["name"]) for table in tables if metric in table["scores"]]
