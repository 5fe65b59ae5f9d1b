import json
import os
import shutil
import subprocess
from html.parser import HTMLParser
from io import StringIO
from itertools import combinations

import pytest
from rich.console import Console

import dbsynth
from dbsynth.reporting.diagram import WIDTH, lay_out

TABLE = "</title></svg><script>document.title='run'</script>[bold]\x1b[2J"
COLUMN = "'><img src=x onerror=alert(1)>{{7*7}}"
BROWSER_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync"
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)


def printed(report):
    console = Console(file=StringIO(), width=300)
    console.print(report.terminal())
    return console.file.getvalue()


@pytest.fixture
def hostile(new_database):
    rows = ", ".join(f"('a<i>{at % 2}</i>', {at * 7919})" for at in range(60))
    table = f'CREATE TABLE "{TABLE}" ("{COLUMN}" TEXT, n INTEGER);'
    source = new_database("sqlite", f'{table} INSERT INTO "{TABLE}" VALUES {rows}')
    return dbsynth.report(source.url, source.url)


@pytest.mark.usefixtures("unscored")
def test_no_withheld_value_is_shown_even_for_a_plain_copy(gym, gym_report):
    for report in (gym_report, dbsynth.report(gym, gym, attack=False)):
        shown = (report.html() + json.dumps(report.as_dict()) + printed(report)).lower()
        assert "basic" in shown
        assert [marker for marker in ("zq", "98765432", "corp-mail", "smith") if marker in shown] == []
        # One member alone has 40 visits.
        assert int(report.tables[-2].child_counts[0].plot.labels[-1]) < 10


def test_the_page_fetches_nothing(gym_report):
    page = Page(gym_report.html())
    assert {"svg", "figure"} <= set(page.tags)
    assert not {"script", "link", "img", "iframe"} & set(page.tags)
    assert all(value.startswith("#") for name, value in page.attributes if name in ("href", "src"))
    assert "url(" not in gym_report.html()


def test_hostile_names_stay_text(hostile):
    page, spelled = Page(hostile.html()), TABLE.replace("\x1b", r"\x1b")
    assert not {"script", "img"} & set(page.tags)
    assert {spelled, COLUMN, "a<i>0</i>"} <= set(page.texts)
    assert spelled in printed(hostile)
    assert "\x1b" not in printed(hostile)


def test_a_browser_shows_the_page(hostile, tmp_path):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not browser:
        pytest.skip("no chromium on PATH")
    path = tmp_path / "report.html"
    path.write_text(hostile.html(), encoding="utf-8")
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags = [*BROWSER_FLAGS.split(), *as_root, f"--user-data-dir={tmp_path / 'profile'}"]
    done = subprocess.run([browser, *flags, "--dump-dom", path.as_uri()], capture_output=True, timeout=180)
    page = Page(done.stdout.decode())
    assert {f"dbsynth report: {'passed' if hostile.passed else 'failed'}", COLUMN} <= set(page.texts)
    assert (page.tags.count("figure"), {"script", "img"} & set(page.tags)) == (1, set())


@pytest.mark.parametrize("size", [11, 36, 200])
def test_boxes_never_overlap(size):
    diagram = lay_out({f"t{at}": [f"t{at // 9}"] * (at > 2) for at in range(size)})
    width, height = diagram.box
    assert all(
        width / 2 <= x <= WIDTH - width / 2 and y + height <= diagram.height
        for x, y in diagram.places.values()
    )
    pairs = combinations(diagram.places.values(), 2)
    assert all(abs(a[0] - b[0]) >= width or abs(a[1] - b[1]) >= height for a, b in pairs)
    assert diagram.height < 1400
