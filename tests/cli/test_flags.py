import pytest

from importer.errors import ImporterError
from lightning_web.cli.flags import read_settings


@pytest.mark.parametrize(
    "words", ["-tidb-port 3306", "--tidb-port 3306", "-tidb-port=3306", "--tidb-port=3306"]
)
def test_a_flag_takes_one_dash_or_two(words):
    assert read_settings(["-d", "/data", *words.split()]).tidb.port == 3306


@pytest.mark.parametrize(
    ("words", "expected"), [("--check", True), ("-check=false", False), ("-check false", False)]
)
def test_a_switch_may_have_a_value(words, expected):
    assert read_settings([*words.split(), "-d", "/data"]).lightning.check_only is expected


@pytest.mark.parametrize("password", ["-p=ss", "", "two words", "--"])
def test_a_value_is_taken_as_it_is(password):
    assert (
        read_settings(["-d=/data", "-tidb-password", password]).tidb.password.get_secret_value() == password
    )


def test_flags_beat_the_file_and_paths_become_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toml = '[tidb]\nport = 1\nuser = "loader"\n[mydumper]\ndata-source-dir = "dump"\nfilter = ["old.*"]'
    (tmp_path / "job.toml").write_text(toml)
    settings = read_settings(["-c", "job.toml", "-tidb-port", "2", "-f", "a.*", "-f", "b.*"])
    assert (settings.tidb.port, settings.tidb.user, settings.mydumper.filter) == (2, "loader", ("a.*", "b.*"))
    assert settings.mydumper.data_source_dir == str(tmp_path / "dump")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", "no source"),
        ("-d", "-d: This flag needs a value."),
        ("-d /data hunter2", "Argument 3 belongs to no flag."),
        ("-tidb-pasword=hunter2", "Did you mean -tidb-password?"),
        ("-checkpoint-remove all", "-checkpoint-remove: There is no such flag."),
        ("-server-mode", "Server mode needs an address."),
        ("-check=maybe", "true or false"),
        ("-d /data -backend tikv", "tikv-importer.backend"),
        ("-config /no/such.toml", "/no/such.toml: The settings file cannot be read"),
    ],
)
def test_a_wrong_flag_is_named_and_no_value_is_echoed(words, expected):
    with pytest.raises(ImporterError) as raised:
        read_settings(words.split())
    assert expected in str(raised.value)
    assert "hunter2" not in str(raised.value)
