import pytest

from importer.config import parse_toml
from importer.errors import SettingsError


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_toml_parses_however_it_was_saved(codec, line_end):
    text = line_end.join(["[tidb]", "password = 'Größe' # ü", ""])
    assert parse_toml(text.encode(codec)) == parse_toml("\ufeff" + text) == {"tidb": {"password": "Größe"}}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (r'dir = "C:\Users\hunter2"', "line 2.*single quotes"),
        ('dir = "C:\\hunter2\\"', "single quotes"),
        ("password = “hunter2”", "curly quotes"),
        ("password\xa0= 'hunter2'", "non-breaking space"),
        ("password = hunter2", "in quotes"),
        ("host = 127.0.0.1", "in quotes"),
        ("header = True", "lower case"),
        ("password: 'hunter2'", "key = value"),
        ("; hunter2", "starts with #"),
        ("```toml", "Markdown fence"),
        ("[tidb]", "once"),
        ("a = " + "[" * 5000, "nested"),
        ("#" * 2**20, "1 MiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_syntax_error_names_its_cause_and_no_value(line, message):
    with pytest.raises(SettingsError, match=message) as raised:
        parse_toml(f"[tidb]\n{line}\n")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("codec", ["cp1252", "utf-16le"])
def test_an_encoding_that_cannot_be_known_is_not_guessed(codec):
    with pytest.raises(SettingsError, match="Save the file as UTF-8"):
        parse_toml("password = 'Größe'".encode(codec))
