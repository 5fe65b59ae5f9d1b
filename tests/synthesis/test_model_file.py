import hashlib
import json
import math
import random
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pytest

from dbsynth.errors import ModelFileError, UsageError
from dbsynth.schema import Column, ColumnType, Kind, Role
from dbsynth.stored import stored
from dbsynth.synthesis import model_file
from dbsynth.tokens import Slot


@stored
class Parcel:
    content: object
    label: str = "default"


PLAIN = Parcel(
    (None, True, 2**70, -0.1, math.inf, "café 😀\0", Role.KEEP, {"dict": (), "array": {"enum": 1}}),
    "plain",
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.dbsynth"


def forge(path, tree, arrays=b"", version=1):
    tree = tree if isinstance(tree, bytes) else json.dumps(tree).encode()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        manifest = {"format": version, "sha256": hashlib.sha256(tree + arrays).hexdigest()}
        archive.writestr("dbsynth.json", json.dumps(manifest))
        archive.writestr("model.json", tree)
        archive.writestr("arrays.bin", arrays)


def test_values_come_back_as_they_were(path):
    model_file.save(PLAIN, path)
    loaded = model_file.read(path)
    assert loaded == PLAIN
    assert loaded.content[6] is Role.KEEP
    assert "café 😀".encode() in zipfile.ZipFile(path).read("model.json")


def test_arrays_keep_their_type_and_shape(path):
    numbers = [np.array([True]), np.arange(6, dtype=np.int16).reshape(2, 3).T, np.empty((0, 4)), np.array(7)]
    numbers += [np.array([2**64 - 1], np.uint64), np.array([np.nan], np.float32), np.empty(0, np.int8)]
    text = pa.array(["dropped", "é", None, ""]).slice(1)
    model_file.save(Parcel((tuple(numbers), text, np.float32(0.5), math.nan)), path)
    arrays, strings, half, nan = model_file.read(path).content
    for array, original in zip(arrays, numbers, strict=True):
        np.testing.assert_array_equal(array, original, strict=True)
        assert array.flags.writeable and array.flags.aligned and array.flags.c_contiguous
    assert strings == text and half == 0.5 and math.isnan(nan)
    assert b"dropped" not in zipfile.ZipFile(path).read("model.json")


def test_the_same_model_gives_the_same_bytes(path):
    model_file.save(Parcel(tuple(np.arange(n % 7) for n in range(3000))), path)
    first = path.read_bytes()
    model_file.save(model_file.read(path), path)
    assert path.read_bytes() == first
    assert [member.date_time[0] for member in zipfile.ZipFile(path).infolist()] == [1980] * 3


def test_a_new_process_finds_the_classes_without_torch(path):
    model_file.save((Slot(3, 1), Column("c", ColumnType(Kind.TEXT)), Role.KEEP), path)
    code = "import sys; from dbsynth.synthesis.model_file import read;"
    code += "print(read(sys.argv[1])[0], 'torch' in sys.modules)"
    assert (
        subprocess.check_output([sys.executable, "-c", code, path], text=True)
        == "Slot(size=3, labels=1) False\n"
    )


def test_only_a_model_is_overwritten(path, tmp_path):
    path.write_text("someone's work")
    for attempt in model_file.check_writable, lambda where: model_file.save(PLAIN, where):
        with pytest.raises(UsageError, match="is not a dbsynth model file"):
            attempt(path)
        with pytest.raises(UsageError, match="cannot write"):
            attempt(tmp_path / "missing" / "model")
        with pytest.raises(UsageError, match="not a URL"):
            attempt("postgres://me:secret@db.example/shop")
    assert path.read_text() == "someone's work"


def test_a_failed_save_leaves_the_old_model(path, monkeypatch):
    model_file.save(PLAIN, path)
    monkeypatch.setitem(model_file.MAX_BYTES, "arrays.bin", 100)
    with pytest.raises(ModelFileError, match="too large"):
        model_file.save(Parcel(np.arange(100)), path)
    assert model_file.read(path) == PLAIN
    assert list(path.parent.iterdir()) == [path]


def test_no_cut_or_changed_byte_goes_unnoticed(path):
    model_file.save(PLAIN, path)
    whole, rng = path.read_bytes(), random.Random(1)
    for at in range(len(whole)):
        path.write_bytes(whole[:at])
        with pytest.raises(ModelFileError):
            model_file.read(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ rng.randrange(1, 256)]) + whole[at + 1 :])
        try:
            loaded = model_file.read(path)
        except ModelFileError:
            continue
        assert loaded == PLAIN  # the byte was a date or an attribute


def test_an_edited_member_fails_the_checksum(path):
    model_file.save(PLAIN, path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name).replace(b"plain", b"other") for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    with pytest.raises(ModelFileError, match="altered"):
        model_file.read(path)


@pytest.mark.parametrize(
    "tree",
    [
        {"Path": {}},
        {"Parcel": {"unknown": 1}},
        {"enum": ["Role", "unknown"]},
        {"array": ["|O", [1], 0]},
        {"array": ["<i8", [10**12], 0]},
        {"array": ["<i8", [-1], 0]},
        {"array": ["<i8", [1], 3]},
        {"text": [1]},
        b"[" * 300 + b"]" * 300,
        b"[" * 100_000,
    ],
    ids=lambda tree: str(tree)[:30],
)
def test_a_malformed_tree_is_refused(path, tree):
    forge(path, tree, bytes(32))
    with pytest.raises(ModelFileError, match="damaged"):
        model_file.read(path)


def test_other_files_are_refused_with_the_reason(path):
    def refusal():
        with pytest.raises(ModelFileError) as caught:
            model_file.load(path)
        return str(caught.value)

    assert "No such file" in refusal()
    path.write_bytes(b"SQLite format 3\0")
    assert "not a dbsynth model" in refusal()
    forge(path, None, version=2)
    assert "later release" in refusal()
    forge(path, None, bytes(model_file.BOMB_BYTES + 1))
    assert "oversized" in refusal()
    model_file.save(PLAIN, path)
    assert "damaged" in refusal()


def test_an_older_format_is_migrated(path, monkeypatch):
    forge(path, {"Parcel": {"old_name": 4}})
    monkeypatch.setattr(model_file, "FORMAT", 2)
    monkeypatch.setitem(
        model_file.MIGRATIONS, 1, lambda old: {"Parcel": {"content": old["Parcel"]["old_name"]}}
    )
    assert model_file.read(path) == Parcel(4)
