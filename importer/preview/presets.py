"""The dialects that common programs write, as settings under their dotted names."""

from dataclasses import dataclass

from importer.preview.records import SettingValue


@dataclass(frozen=True)
class Preset:
    name: str
    title: str
    settings: dict[str, SettingValue]


def _preset(name: str, title: str, charset: str = "utf8mb4", **csv: SettingValue) -> Preset:
    usual: dict[str, SettingValue] = {"separator": ",", "delimiter": '"', "header": True, "null": [""]}
    usual |= {"backslash_escape": False, "quoted_null_is_text": True}
    settings = {f"mydumper.csv.{key.replace('_', '-')}": value for key, value in (usual | csv).items()}
    return Preset(name, title, {"mydumper.data-character-set": charset, **settings})


def _mysql(name: str, title: str, **csv: SettingValue) -> Preset:
    return _preset(
        name, title, "binary", null=["\\N"], backslash_escape=True, quoted_null_is_text=False, **csv
    )


PRESETS = (
    _preset("rfc4180", "Plain CSV, as from PostgreSQL or pandas"),
    _mysql("dumpling", "Dumpling's CSV"),
    _mysql("outfile", "MySQL's SELECT INTO OUTFILE", separator="\t", delimiter="", header=False),
    _preset("tsv", "Tab-separated, without quotes", separator="\t", delimiter=""),
    _preset("excel-us", "Excel, United States", "windows-1252", date_order="mdy", decimal_mark="."),
    _preset("excel-uk", "Excel, United Kingdom", "windows-1252", date_order="dmy", decimal_mark="."),
    _preset(
        "excel-europe",
        "Excel, continental Europe",
        "windows-1252",
        separator=";",
        date_order="dmy",
        decimal_mark=",",
    ),
)
