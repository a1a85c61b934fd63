"""Lightning's flags, with one dash or two, and the settings that they and the file add up to."""

import argparse
import os
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from importer.config import Settings, build_settings, parse_toml
from importer.config.toml import MAX_TOML_CHARACTERS
from importer.errors import SettingsError, UnsupportedError
from lightning_web.cli.terminal import UsageError
from lightning_web.jobs.documents import Document, flatten, nest, overlay


class Flag(NamedTuple):
    name: str
    key: str
    value: str  # What the help calls its value. A switch has none.
    help: str


FLAGS = (
    Flag("d", "mydumper.data-source-dir", "SOURCE", "the folder, file or storage URI to import"),
    Flag("f", "mydumper.filter", "RULE", "import only these tables, such as 'shop.*'; may be repeated"),
    Flag("backend", "tikv-importer.backend", "MODE", "tidb (logical, the default) or local (physical)"),
    Flag("check", "lightning.check-only", "", "read and check everything, and write nothing"),
    Flag("tidb-host", "tidb.host", "HOST", "the target's host (127.0.0.1)"),
    Flag("tidb-port", "tidb.port", "PORT", "its SQL port (4000)"),
    Flag("tidb-user", "tidb.user", "USER", "the SQL user (root)"),
    Flag("tidb-password", "tidb.password", "PASSWORD", "the user's password"),
    Flag("tidb-status", "tidb.status-port", "PORT", "the target's status port (10080)"),
    Flag("pd-urls", "tidb.pd-addr", "ADDRESSES", "PD's addresses"),
    Flag("sorted-kv-dir", "tikv-importer.sorted-kv-dir", "FOLDER", "the scratch folder"),
    Flag("checksum", "post-restore.checksum", "LEVEL", "required, optional or off"),
    Flag("analyze", "post-restore.analyze", "LEVEL", "required, optional or off"),
    Flag("check-requirements", "lightning.check-requirements", "", "=false skips the optional prechecks"),
    Flag("enable-checkpoint", "checkpoint.enable", "", "=false starts afresh instead of resuming"),
    Flag("no-schema", "mydumper.no-schema", "", "has no effect: tables that exist are detected"),
    Flag("ca", "security.ca-path", "FILE", "the certificate authority for TLS"),
    Flag("cert", "security.cert-path", "FILE", "the client certificate"),
    Flag("key", "security.key-path", "FILE", "the client key"),
    Flag("L", "lightning.level", "LEVEL", "debug, info, warn, error or fatal"),
    Flag("log-file", "lightning.file", "FILE", "where the log goes; - is standard output"),
    Flag("redact-info-log", "security.redact-info-log", "", "keep row values out of the log"),
)
_UNBUILT = ("server-mode", "status-addr")
_CONFIG = ("config", "c")
_OTHER_SWITCHES = ("h", "help", "V", "version")
_BOOLEANS = dict.fromkeys(["1", "t", "true"], True) | dict.fromkeys(["0", "f", "false"], False)
# Another process may have to use these, from another folder, to end a killed job's import mode.
_PATHS = (
    *("mydumper.data-source-dir", "mydumper.schema-source-dir", "tikv-importer.sorted-kv-dir"),
    *(
        f"{section}.{name}-path"
        for section in ("security", "tidb.security")
        for name in ("ca", "cert", "key")
    ),
)


def read_settings(arguments: Sequence[str]) -> Settings:
    """Flags beat the file. Exits after printing the help or the version."""
    options = vars(_parser().parse_args(list(_spelled_out(arguments))))
    if options.pop("version", False):
        from importlib.metadata import version

        print("lightning-import", version("lightning-web"))
        raise SystemExit
    document = _read_file(Path(options.pop("config"))) if "config" in options else {}
    stated = build_settings(overlay(document, nest(options)))
    if not stated.mydumper.data_source_dir:
        fix = "Pass -d FOLDER, or -config FILE with mydumper.data-source-dir. -h lists the flags."
        raise UsageError("There is no source to import.", fix=fix)
    return _with_absolute_paths(stated.document())


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "lightning-import",
        usage="%(prog)s [-config FILE] [-d SOURCE] [flags]",
        description="Import files into TiDB. To resume, run it again. Flags take one dash or two.",
        argument_default=argparse.SUPPRESS,
        add_help=False,
    )
    parser.add_argument("-config", "-c", metavar="FILE", help="settings in Lightning's TOML")
    for flag in FLAGS:
        parser.add_argument(
            f"-{flag.name}",
            dest=flag.key,
            action="append" if flag.name == "f" else "store",
            type=str if flag.value else lambda word: _BOOLEANS[word.lower()],
            nargs=None if flag.value else "?",
            metavar=flag.value or "BOOL",
            help=flag.help,
        )
    parser.add_argument("-version", "-V", action="store_true", help="print the version")
    parser.add_argument("-help", "-h", action="help", help="print this text")
    return parser


def _spelled_out(arguments: Sequence[str]) -> Iterator[str]:
    """Go's flag syntax as "-name=value", so that argparse neither guesses a name nor echoes a password."""
    takes_value = {flag.name: bool(flag.value) for flag in FLAGS} | dict.fromkeys(_CONFIG, True)
    pending = list(reversed(arguments))
    while pending:
        word = pending.pop()
        if not word.startswith("-"):
            position = len(arguments) - len(pending)
            raise UsageError(f"Argument {position} belongs to no flag.", fix="Pass the source as -d FOLDER.")
        name, equals, value = word.lstrip("-").partition("=")
        if name in _OTHER_SWITCHES:
            yield f"-{name}"
            continue
        _check_known(name, list(takes_value))
        if not equals and pending and (takes_value[name] or pending[-1].lower() in _BOOLEANS):
            value = pending.pop()
        elif not equals:
            if takes_value[name]:
                raise UsageError("This flag needs a value.", at=f"-{name}")
            value = "true"
        if not takes_value[name] and value.lower() not in _BOOLEANS:
            raise UsageError("The value must be true or false.", at=f"-{name}")
        yield f"-{name}={value}"


def _check_known(name: str, known: list[str]) -> None:
    if name in _UNBUILT:
        fix = "To submit jobs over HTTP, run `lightning-web serve`."
        raise UnsupportedError("This flag is not supported yet.", at=f"-{name}", fix=fix)
    if name not in known:
        fix = "".join(f"Did you mean -{close}?" for close in get_close_matches(name, known, n=1))
        raise UsageError("There is no such flag.", at=f"-{name}", fix=fix or "-h lists the flags.")


def _read_file(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            return parse_toml(file.read(4 * MAX_TOML_CHARACTERS + 4))
    except OSError as error:
        raise UsageError(f"The settings file cannot be read: {error.strerror}.", at=str(path)) from None
    except SettingsError as error:
        raise UsageError(error.problem, at=str(path), fix=error.fix) from None


def _with_absolute_paths(document: Document) -> Settings:
    stated = flatten(document)
    paths = {key: stated[key] for key in _PATHS if stated.get(key) and "://" not in stated[key]}
    absolute = {key: str(Path(os.path.expanduser(path)).absolute()) for key, path in paths.items()}  # noqa: PTH111
    return build_settings(overlay(document, nest(absolute)))
