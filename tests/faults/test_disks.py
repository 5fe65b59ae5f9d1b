"""Disks that fill up, played by a limit on the size of files, and model files that are damaged."""

import hashlib
import json
import os
import re
import zipfile

import pytest

from dbsynth.synthesis.model_file import ARRAYS, FORMAT, MANIFEST, TREE
from tests.faults.conftest import MODES
from tests.faults.shop import state

LOG_BYTES = 2_000  # room for the command's own output, and for no batch of rows


def test_the_spool_does_not_fit(dbsynth, refresh, engine):
    run = refresh(engine, "replace")
    # A SQLite target is written to the same disk, and needs room for its schema.
    limit = 100_000 if engine == "sqlite" else LOG_BYTES
    dbsynth(*run.command(), "--scale", 100, spill=True, file_bytes=limit).ends(1, "TMPDIR")
    assert state(run.target) == run.before
    dbsynth(*run.command(), spill=True).ends()
    run.check_done()


@pytest.mark.parametrize("mode", MODES)
def test_a_sqlite_target_does_not_fit(dbsynth, refresh, mode):
    run = refresh("sqlite", mode)
    for limit in LOG_BYTES, 60_000:
        dbsynth(*run.command(), "--scale", 30, file_bytes=limit).ends(3, "full")
        run.check_unharmed()
    dbsynth(*run.command()).ends()
    run.check_done()


def test_a_model_file_does_not_fit(dbsynth, refresh, tmp_path):
    source, model = refresh("sqlite").source, tmp_path / "models" / "shop.dbsynth"
    model.parent.mkdir()
    dbsynth("fit", source.url, model).ends()
    before = model.read_bytes()
    dbsynth("fit", source.url, model, file_bytes=LOG_BYTES).ends(1, "cannot write the model file")
    assert (os.listdir(model.parent), model.read_bytes()) == ([model.name], before)


def test_a_damaged_model_replaces_nothing(dbsynth, refresh, engine, tmp_path):
    run, model = refresh(engine, "replace"), tmp_path / "shop.dbsynth"
    dbsynth("fit", run.source.url, model).ends()
    whole, command = model.read_bytes(), ["sample", model, run.target.url, *run.options]
    half = len(whole) // 2
    # The last member's unpacked size, in the zip's directory.
    size = whole.rindex(b"PK\x01\x02") + 24
    for content, saying in [
        (whole[:half], "cut short or altered"),
        (whole[:half] + bytes([whole[half] ^ 0xFF]) + whole[half + 1 :], "cut short or altered"),
        (whole[:size] + b"\xf0\xff\xff\xff" + whole[size + 4 :], "oversized"),
    ]:
        model.write_bytes(content)
        dbsynth(*command).ends(6, saying)
        assert state(run.target) == run.before
    model.write_bytes(whole)
    dbsynth(*command).ends()
    run.check_done()


@pytest.mark.parametrize(
    ("pattern", "forged", "saying"),
    [
        (rb'("NumberAxis":\{"scale":0,"step":)1', rb"\1-1000000000", "altered"),
        (rb'("NumberAxis":\{"scale":)0', rb"\g<1>1000000000", "altered"),
        (rb'("Column":\{"name":)"total"', rb'\1"sum"', "do not fit together"),
    ],
)
def test_a_model_edited_along_with_its_checksum_is_refused(
    dbsynth, refresh, tmp_path, pattern, forged, saying
):
    run, model = refresh("sqlite"), tmp_path / "shop.dbsynth"
    dbsynth("fit", run.source.url, model).ends()
    with zipfile.ZipFile(model) as archive:
        tree, arrays = re.sub(pattern, forged, archive.read(TREE)), archive.read(ARRAYS)
    with zipfile.ZipFile(model, "w") as archive:
        manifest = json.dumps({"format": FORMAT, "sha256": hashlib.sha256(tree + arrays).hexdigest()})
        for name, content in (MANIFEST, manifest), (TREE, tree), (ARRAYS, arrays):
            archive.writestr(name, content)
    dbsynth("sample", model, run.target.url, "--scale", 5).ends(6, saying)
    run.check_unharmed()
