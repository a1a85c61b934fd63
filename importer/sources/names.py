"""What a file holds, judged by its path alone: the built-in names and folder layouts."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from urllib.parse import unquote

from importer.sources.files import Compression, Format
from importer.target.table import TableName


class Kind(Enum):
    DATABASE = auto()
    TABLE = auto()
    VIEW = auto()
    DATA = auto()
    SKIPPED = auto()
    REFUSED = auto()


@dataclass(frozen=True)
class Meaning:
    kind: Kind
    # The readings of the name, each with its sort key, likeliest first. `db.v1.2.sql` may be part 2 of
    # table `v1`, or all of table `v1.2`. A database has "" for its table. Empty if the path gives no name.
    names: tuple[tuple[TableName, str], ...] = ()
    format: Format = "sql"
    compression: Compression | None = None
    constants: dict[str, str | None] = field(default_factory=dict)
    # Whether the name, less its folder and suffixes, should be unique in the source.
    is_named_uniquely: bool = False
    reason: str = ""  # Why it is skipped or refused.
    fix: str = ""


COMPRESSIONS: dict[str, Compression] = {
    "gz": "gzip",
    "gzip": "gzip",
    "zst": "zstd",
    "zstd": "zstd",
    "snappy": "snappy",
}
FORMATS: dict[str, Format] = {
    "csv": "csv",
    "tsv": "csv",
    "sql": "sql",
    "parquet": "parquet",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "xlsx": "xlsx",
}
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

# These suffixes count as data only where no name is needed to find the table.
_LOOSE_FORMATS: dict[str, Format] = {
    "json": "jsonl",
    **dict.fromkeys(("txt", "dat", "tbl", "tab", "psv", "out", ""), "csv"),
}
_PACKINGS = ("zip", "tar", "tgz", "bz2", "xz", "lz4", "lzo", "7z", "rar", "deflate")
_OTHER_FORMATS = ("xls", "xlsm", "xlsb", "ods", "orc", "avro", "xml", "arrow", "feather", "sqlite")

_LITTER = re.compile(r"(^|/)(__MACOSX/|\._|~\$|\.[^/]*\.crc$|\.git/)")
_UNCOMMITTED = re.compile(r"(^|/)(_temporary|\.spark-staging[^/]*|\.hive-staging[^/]*)/")
_TABLE_LOG = re.compile(r"(^|/)(_delta_log|\.hoodie)/")
_NO_DATA = re.compile(
    r"""(readme|licen[cs]e|notice|changelog|(md5|sha\d+)sums|checksums?)(\.txt)?
    | metadata(\.header|\.partial\.\d+)? | _(common_)?metadata | _success | _(started|committed)_\w+
    | manifest(\.json)? | export_(tables_)?info_.*\.json | thumbs\.db | makefile | nohup\.out
    | .*(-metadata|-checksum|_\$folder\$)
    | .*\.(md|rst|pdf|html?|docx?|png|jpe?g|log|toml|ya?ml|ini|cnf|conf|sh|py|md5|sha\d+|crc|sig|asc)""",
    re.IGNORECASE | re.VERBOSE,
)
_SCHEMA_FILE = re.compile(r"(.+)-schema(?:-(create|view|triggers?|post|sequence|create-tablespace))?", re.I)
_NOT_RUN = {
    "trigger": "triggers",
    "triggers": "triggers",
    "post": "routines and events",
    "sequence": "sequences",
}
_PART_FILE = re.compile(r"part[-.]\d|(\d{6}_\d+(_copy_\d+)?|[0-9a-f]{32}-\d+|data_\d+)$")
_INNER_CODEC = re.compile(r"\.(snappy|gz|gzip|zst|zstd|lz4|lz4raw|lzo|br|brotli)$", re.IGNORECASE)
_DATE_STAMP = re.compile(r"\d{4}[-_.]?\d\d[-_.]?\d\d[\dTZ_:. -]*")


def skipped(reason: str) -> Meaning:
    return Meaning(Kind.SKIPPED, reason=reason)


def split_compression(path: str) -> tuple[str, Compression | None]:
    stem, _, suffix = path.rpartition(".")
    compression = COMPRESSIONS.get(suffix.lower())
    return (stem, compression) if stem and compression else (path, None)


def without_suffixes(path: str) -> str:
    """The path less the suffixes of its compression and its format."""
    path = split_compression(path)[0]
    stem, _, suffix = path.rpartition(".")
    return stem if suffix.lower() in FORMATS else path


def judge_litter(path: str) -> Meaning | None:
    """Files that shadow a data file's name, and so must be set aside before any pattern sees them."""
    if _LITTER.search(path):
        return skipped("left by another program")
    if _UNCOMMITTED.search(path):
        return skipped("output that its job never committed")
    return None


def bare_files_folder(path: str, *, needs_no_name: bool) -> str | None:
    """For a file with no suffix, as Hive and Athena write them: its table's folder, if it has a table."""
    *folders, filename = path.split("/")
    if "." in filename or _NO_DATA.fullmatch(filename) or not (needs_no_name or _PART_FILE.match(filename)):
        return None
    return "/".join(folder for folder in folders if "=" not in folder)


def judge_name(path: str, *, needs_no_name: bool) -> Meaning:
    """`needs_no_name` says that the target table is stated."""
    *folders, filename = path.split("/")
    if _TABLE_LOG.search(path):
        reason = "A Delta Lake or Hudi table keeps files whose rows have been deleted, and is not supported."
        return Meaning(Kind.REFUSED, reason=reason, fix="Export it as plain Parquet.")
    if filename == "metadata.partial":
        return Meaning(Kind.REFUSED, reason="The dump was never finished.", fix="Finish or repeat the dump.")
    if "/." in f"/{path}":
        return skipped("hidden")
    if filename.lower().endswith((".bak", "~")):
        return skipped("a backup copy")
    filename, compression = split_compression(filename)
    stem, _, suffix = filename.rpartition(".") if "." in filename else (filename, "", "")
    suffix = suffix.lower()
    if suffix not in FORMATS and _NO_DATA.fullmatch(filename):
        return skipped("holds no data")
    if suffix == "sql" and (match := _SCHEMA_FILE.fullmatch(stem)):
        return _judge_schema_file(match[1], (match[2] or "").lower(), compression)
    return _judge_data_file(folders, stem, suffix, compression, needs_no_name)


def _judge_schema_file(stem: str, variety: str, compression: Compression | None) -> Meaning:
    database, _, table = stem.partition(".")
    if variety == "create":
        return Meaning(Kind.DATABASE, ((_decoded(stem, ""), ""),), compression=compression)
    if variety not in ("", "view"):
        return skipped(f"{_NOT_RUN.get(variety, 'tablespaces')} are not run")
    if not table:  # Such as `shop-schema.sql`: a whole dump without rows.
        return Meaning(Kind.DATA, compression=compression)
    return Meaning(
        Kind.VIEW if variety else Kind.TABLE, ((_decoded(database, table), ""),), "sql", compression
    )


def _judge_data_file(
    folders: list[str], stem: str, suffix: str, compression: Compression | None, needs_no_name: bool
) -> Meaning:
    if suffix == "parquet":
        stem = _INNER_CODEC.sub("", stem)
    is_part = bool(_PART_FILE.match(stem)) and suffix != "sql"
    names = _names_in_folders(folders) if is_part else _names_in_stem(stem)
    file_format = FORMATS.get(suffix)
    if needs_no_name or (is_part and suffix == "json"):
        file_format = file_format or _LOOSE_FORMATS.get(suffix)
    if not file_format or not (names or needs_no_name or file_format == "sql"):
        reason, fix = _explain_refusal(suffix)
        return Meaning(Kind.REFUSED, names, reason=reason, fix=fix)
    is_named_uniquely = bool(names) and not is_part
    constants = {} if is_named_uniquely or file_format == "sql" else _partitions(folders)
    return Meaning(Kind.DATA, names, file_format, compression, constants, is_named_uniquely)


def _explain_refusal(suffix: str) -> tuple[str, str]:
    if suffix in _PACKINGS:
        return f"Files packed as .{suffix} are not supported.", "Unpack it, or use gzip, zstd or Snappy."
    if suffix in _OTHER_FORMATS:
        return f"The .{suffix} format is not supported.", "Save it as CSV, Parquet or .xlsx."
    fix = (
        "Name it like database.table.csv, set mydumper.target-table, or add a [[mydumper.files]] rule; "
        'type = "ignore" leaves a file out.'
    )
    if suffix == "dat":
        fix += " mydumper's LOAD DATA format needs such rules for both its .dat and its .sql files."
    return "The file may hold data, but no rule says which table it belongs to.", fix


def _names_in_stem(stem: str) -> tuple[tuple[TableName, str], ...]:
    database, _, table = stem.partition(".")
    if not table:
        return ()
    readings = [(table, "")]
    if one := re.fullmatch(r"(.+)\.([0-9]+)", table):
        readings.insert(0, (one[1], one[2]))
    if two := re.fullmatch(r"(.+)\.([0-9]+\.[0-9]+)", table):
        is_mydumpers = min(map(len, two[2].split("."))) >= 5
        readings.insert(0 if is_mydumpers else len(readings), (two[1], two[2]))
    return tuple((_decoded(database, name), key) for name, key in readings)


def looks_dated(meaning: Meaning) -> bool:
    """Whether a name such as `shop.2024-01-31.sql` has a date where the table should be."""
    return any(_DATE_STAMP.fullmatch(name.table) for name, _ in meaning.names)


def _names_in_folders(folders: list[str]) -> tuple[tuple[TableName, str], ...]:
    """Aurora writes `db/db.table/1/part-...`; Hive and Spark write `db.db/table/day=1/part-...`."""
    *outer, last = ["", *(folder for folder in folders if "=" not in folder)]
    if last.isdecimal() and "." in outer[-1].removesuffix(".db"):
        *outer, last = outer
    parent = outer[-1] if outer else ""
    if parent and last.startswith(f"{parent}."):
        database, table = parent, last.removeprefix(f"{parent}.")
    elif "." in (last := re.sub(r"\.(parquet|csv|json)$", "", last)):
        database, _, table = last.partition(".")
    else:
        database, table = parent.removesuffix(".db"), last
    return ((_decoded(database, table), ""),) if database and table else ()


def _partitions(folders: list[str]) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {_unescape(name): None if value == HIVE_NULL else _unescape(value) for name, value in pairs}


def _decoded(database: str, table: str) -> TableName:
    return TableName(_unescape(database), _unescape(table))


def _unescape(name: str) -> str:
    try:
        return unquote(name, errors="strict")
    except UnicodeDecodeError:
        return name
