import gzip

from importer.config import build_settings
from importer.preview import mode, source
from importer.preview.browse import browse
from importer.preview.records import DumpedTable

DUMP = b"USE shop;\nCREATE TABLE a (id INT);\nINSERT INTO a VALUES (1);\nCREATE TABLE b (id INT);\n"


def settings_for(folder, files, server=None, **stated):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    target = {key: getattr(server, key) for key in ("host", "port", "user", "password")} if server else {}
    return build_settings({"mydumper": {"data-source-dir": str(folder), **stated}, "tidb": target})


def test_every_file_gets_a_fate_in_spite_of_several_problems(tmp_path):
    fates = {
        "README.md": "left_out",
        "first.csv": "unplaced",
        "second.csv": "unplaced",
        "shop.a-schema.sql": "schema",
        "shop.a.csv": "data",
        "shop.a.csv.gz": "unplaced",
        "shop.secret.csv": "left_out",
    }
    settings = settings_for(tmp_path, dict.fromkeys(fates, b"id\n"), filter=["shop.*", "!shop.secret"])
    preview = source.preview_source(settings)
    assert {file.path: file.fate for file in preview.files} == fates
    assert all(file.reason for file in preview.files if file.fate in ("unplaced", "left_out"))
    assert [(table.name, table.files) for table in preview.tables] == [("shop.a", 1)]
    assert not preview.can_start


def test_a_dump_shows_its_tables_and_which_are_chosen(tmp_path):
    preview = source.preview_source(
        settings_for(tmp_path, {"shop.sql.gz": gzip.compress(DUMP)}, filter="*.a")
    )
    assert preview.dumps[0].tables == [DumpedTable("shop", "a", "shop.a"), DumpedTable("shop", "b", "")]
    assert preview.dumps[0].is_complete
    assert preview.can_start


def test_a_preview_says_when_it_has_not_seen_everything(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "DUMP_PATIENCE_S", -1)
    monkeypatch.setattr(source, "MAX_FILES", 1)
    preview = source.preview_source(settings_for(tmp_path, {"one.sql": DUMP, "two.sql": DUMP}))
    assert (preview.is_complete, preview.dumps[0].is_complete, preview.problems) == (False, False, [])


def test_browsing_pages_through_a_folder_and_hides_links_that_lead_out(tmp_path):
    (tmp_path / "z").mkdir()
    (tmp_path / "out").symlink_to(tmp_path.parent)
    settings_for(tmp_path, {"a.csv": b"12", "b.csv": b""})
    first = browse(str(tmp_path), str(tmp_path), page_entries=2)
    last = browse(str(tmp_path), str(tmp_path), page_entries=2, after=first.next_after)
    assert [(item.name, item.size) for item in first.items + last.items] == [
        ("z", None),
        ("a.csv", 2),
        ("b.csv", 0),
    ]
    assert not last.next_after


def test_physical_mode_is_never_advised_without_tidb(tmp_path, mariadb):
    advice = mode.recommend_mode(settings_for(tmp_path, {"shop.a.csv": b"id\n"}, mariadb))
    assert (advice.mode, advice.is_physical_possible) == ("logical", False)


def test_physical_mode_is_advised_only_for_a_large_source(tmp_path, simulator, monkeypatch):
    settings = settings_for(tmp_path, {"shop.a.csv": b"id\n"}, simulator)
    assert mode.recommend_mode(settings).mode == "logical"
    monkeypatch.setattr(mode, "PHYSICAL_FROM_BYTES", 1)
    advice = mode.recommend_mode(settings)
    assert advice.backend == "local"
    assert "import mode" in " ".join(advice.side_effects)
