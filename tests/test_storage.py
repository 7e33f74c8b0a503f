import json
import os
import stat
import zipfile

import numpy as np
import pytest

from maxent_fast import load
from maxent_fast.files import replacing
from maxent_fast.storage import read_state, write_state


@pytest.fixture
def path(tmp_path):
    write_state(tmp_path / "model", "Kind", {"weights": np.arange(20.0), "name": "x"})
    return tmp_path / "model"


def write_archive(path, state, members=(), version=1, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("manifest.json", f'{{"version": {version}, "kind": "Kind", "state": {state}}}')
        for number, member in enumerate(members):
            archive.writestr(f"{number}.bin", member)


def test_odd_values_survive_in_strict_json(path):
    state = {
        "keys": {1: "a", "1": "b", None: 2.5, (1, "x"): [True, None], b"\xff": 2**80, 0.5: ()},
        "like a tag": {"$array": 0, "dtype": "<f8", "shape": [1]},
        "text": ["", "\0", "天气", "\ud800", "a\nb"],
        "floats": [np.inf, -np.inf, np.nan, -0.0, 0.1 + 0.2],
    }
    write_state(path, "Kind", state)
    assert repr(read_state(path)) == repr(("Kind", state))
    with zipfile.ZipFile(path) as archive:
        json.loads(archive.read("manifest.json"), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6.0).reshape(2, 3).T,
        np.arange(400_000)[::2],
        np.array(3, np.uint8),
        np.empty((0, 4), np.float32),
        np.array([True, False]),
        np.array(["天", "ab"]),
        np.array([b"a", b"\xff\xfe"]),
        np.array(["a", 1, None], object),
        np.array(["2024-01-02"], "M8[D]"),
    ],
    ids=lambda array: array.dtype.str,
)
def test_arrays_survive(path, array):
    write_state(path, "Kind", {"array": array})
    loaded = read_state(path)[1]["array"]
    np.testing.assert_array_equal(loaded, array, strict=True)
    assert loaded.flags.writeable
    assert loaded.flags.c_contiguous


def test_every_cut_is_named(path):
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="is cut off"):
            read_state(path)


def test_a_changed_byte_is_refused_or_harmless(path):
    whole, expected, refusals = path.read_bytes(), repr(read_state(path)), []
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x81]) + whole[place + 1 :])
        try:
            found = repr(read_state(path))
        except ValueError as error:
            refusals.append(str(error))
        else:
            assert found == expected
    assert sum("is damaged" in refusal for refusal in refusals) > len(whole) / 2


def test_newer_and_foreign_files(path):
    with pytest.raises(ValueError, match="unknown model, 'Kind'"):
        load(path)
    write_state(path, "show_config", {})
    with pytest.raises(ValueError, match="unknown model"):
        load(path)
    write_archive(path, '{"$array": "of the future"}', version=3)
    with pytest.raises(ValueError, match=r"is newer .* version 3"):
        load(path)
    path.write_text("label,x\n")
    with pytest.raises(ValueError, match="not a maxent_fast model"):
        load(path)


@pytest.mark.parametrize(
    "value",
    [
        '{"$array": 0, "dtype": "<f8", "shape": [1000000000000]}',
        '{"$array": 0, "dtype": "|O", "shape": [1]}',
        '{"$array": 0, "dtype": "<U2", "shape": [1]}',
        '{"$array": 1, "dtype": "<f8", "shape": [1]}',
        '[{"$array": 0, "dtype": "<f8", "shape": [1]}, {"$array": 0, "dtype": "<f8", "shape": [1]}]',
        '{"$keys": [[]], "values": [1]}',
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_a_false_manifest_is_damage(path, value):
    write_archive(path, f'{{"x": {value}}}', [b"\xff" * 8])
    with pytest.raises(ValueError, match="is damaged"):
        read_state(path)


def test_compressed_members_are_refused(path):
    write_archive(path, "{}", [bytes(1_000_000)], compression=zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="compressed"):
        read_state(path)


def test_a_failed_save_leaves_the_old_file(path):
    def write_half():
        with replacing(path) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        write_half()
    with pytest.raises(ValueError, match="cannot hold a function"):
        write_state(path, "Kind", {"code": write_half})
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_an_error_names_the_path_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.+model"):
        write_state(tmp_path / "absent" / "model", "Kind", {})


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")
def test_links_modes_and_pipes_stay_what_they_are(path):
    link, pipe = path.with_name("link"), path.with_name("pipe")
    link.symlink_to(path)
    path.chmod(0o600)
    write_state(link, "Other", {})
    assert (read_state(path)[0], link.is_symlink(), stat.S_IMODE(path.stat().st_mode)) == ("Other", True, 0o600)
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with replacing(pipe) as file:
            file.write(b"through")
        assert reader.read() == b"through"
