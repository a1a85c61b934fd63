import os

import pytest

from importer.errors import SettingsError, SourceError, UnsupportedError
from importer.sources.storage import open_storage
from tests.sources.helpers import read_all, write_files


def listed(storage):
    return sorted((entry.path, entry.size) for entry in storage.list())


@pytest.mark.parametrize("scheme", ["", "file://", "local://"])
def test_a_folder_is_listed_at_every_depth(tmp_path, scheme):
    write_files(tmp_path, {"a.csv": "1", "deep/er/b.csv": "22"})
    assert listed(open_storage(f"{scheme}{tmp_path}")) == [("a.csv", 1), ("deep/er/b.csv", 2)]


def test_a_single_file_is_a_source_and_keeps_the_name_of_its_link(tmp_path):
    write_files(tmp_path, {"blob": "0123456789", "other.csv": ""})
    (tmp_path / "db.t.csv").symlink_to("blob")
    storage = open_storage(tmp_path / "db.t.csv")
    assert listed(storage) == [("db.t.csv", 10)]
    with storage.open("db.t.csv", 4) as file:
        assert read_all(file) == b"456789"
    with storage.open_seekable("db.t.csv") as file:
        file.seek(-3, os.SEEK_END)
        assert file.read() == b"789"


def test_links_to_folders_are_followed_but_not_twice(tmp_path):
    write_files(tmp_path, ["elsewhere/a.csv", "source/b.csv"])
    (tmp_path / "source/more").symlink_to("../elsewhere")
    assert listed(open_storage(tmp_path / "source")) == [("b.csv", 1), ("more/a.csv", 1)]
    (tmp_path / "source/loop").symlink_to(".")
    with pytest.raises(SourceError, match=r"loop: .*loaded twice"):
        listed(open_storage(tmp_path / "source"))


@pytest.mark.parametrize("target", ["../private", "../private/a.csv"])
def test_no_link_leads_out_of_a_confined_folder(tmp_path, target):
    write_files(tmp_path, ["private/a.csv", "source/b.csv"])
    source = tmp_path / "source"
    (source / "link").symlink_to(target)
    storage = open_storage(source, str(source))
    attempts = [
        lambda: listed(storage),
        lambda: storage.open("link"),
        lambda: storage.local_path("../private/a.csv"),
        lambda: open_storage(source / "link", str(source)),
    ]
    for attempt in attempts:
        with pytest.raises(SourceError, match="out of the permitted folder"):
            attempt()


def test_a_file_that_changes_is_an_error(tmp_path):
    write_files(tmp_path, {"a.csv": "1234"})
    storage = open_storage(tmp_path)
    [entry] = storage.list()
    with storage.open("a.csv", version=entry.version) as file:
        assert file.read(2) == b"12"
        write_files(tmp_path, {"a.csv": "abcdef"})
        with pytest.raises(SourceError, match=r"a\.csv: The file changed"):
            file.read(2)
    with pytest.raises(SourceError, match=r"a\.csv: The file changed"):
        storage.open("a.csv", version=entry.version)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.symlink_to("gone"), "No such file"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.with_name("a\udcff.csv").touch(), "not UTF-8"),
    ],
)
def test_what_cannot_be_read_is_not_passed_over(tmp_path, make, message):
    make(tmp_path / "a.csv")
    with pytest.raises(SourceError, match=message):
        listed(open_storage(tmp_path))


def test_a_wrong_location_is_named(tmp_path):
    with pytest.raises(SourceError, match=r"nowhere: .*No such file"):
        listed(open_storage(tmp_path / "nowhere"))
    with pytest.raises(SettingsError, match="data-source-dir"):
        open_storage("")
    with pytest.raises(UnsupportedError, match="hdfs://"):
        open_storage("hdfs://127.0.0.1/data")
