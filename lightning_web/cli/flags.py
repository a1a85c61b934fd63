"""Lightning's flags, with one dash or two, and the settings that they and the file add up to."""

import os
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from importer.config import Settings, build_settings, parse_toml
from importer.config.toml import MAX_TOML_CHARACTERS
from importer.errors import SettingsError
from lightning_web.cli.terminal import UsageError
from lightning_web.jobs.documents import Document, flatten, nest, overlay


class Flag(NamedTuple):
    name: str
    key: str
    value: str  # What the help calls its value. A switch has none.
    help: str


class Command(NamedTuple):
    name: str
    usage: str
    flags: tuple[Flag, ...]


_USAGE = """[-config FILE] [-d SOURCE] [flags]

Import files into TiDB. To resume, run the same command again.
Flags take one dash or two, and beat the file. -V prints the version.
"""
FLAGS = (
    Flag("config", "config", "FILE", "settings in Lightning's TOML"),
    Flag("c", "config", "FILE", "the same"),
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
    Flag("status-addr", "lightning.status-addr", "HOST:PORT", "serve progress and metrics over HTTP"),
    Flag("server-mode", "lightning.server-mode", "", "wait for tasks that are posted to -status-addr"),
)
_IMPORT = Command("lightning-import", _USAGE, FLAGS)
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
    """Exits after printing the help or the version."""
    stated = settings_from(read_options(_IMPORT, arguments))
    if not stated.lightning.server_mode:
        return complete(stated)
    if not stated.lightning.status_addr:
        raise UsageError("Server mode needs an address.", fix="Pass -status-addr 127.0.0.1:8289.")
    return with_absolute_paths(stated)


def read_options(command: Command, arguments: Sequence[str]) -> Document:
    """The flags' values, by their keys."""
    given = list(_parse(command, arguments))
    options: Document = dict(given)
    if rules := [value for key, value in given if key == "mydumper.filter"]:
        options["mydumper.filter"] = rules
    return options


def settings_from(options: Document) -> Settings:
    """Flags beat the file."""
    document = _read_file(Path(options["config"])) if "config" in options else {}
    return build_settings(overlay(document, nest({k: v for k, v in options.items() if k != "config"})))


def complete(stated: Settings) -> Settings:
    """Settings that are ready to run."""
    if not stated.mydumper.data_source_dir:
        fix = "Pass -d FOLDER, or state mydumper.data-source-dir. -h lists the flags."
        raise UsageError("There is no source to import.", fix=fix)
    return with_absolute_paths(stated)


def _parse(command: Command, arguments: Sequence[str]) -> Iterator[tuple[str, str | bool]]:
    """Go's flag syntax. argparse would guess at names, refuse values with a dash, and echo passwords."""
    pending = list(reversed(arguments))
    while pending:
        word = pending.pop()
        if not word.startswith("-"):
            position = len(arguments) - len(pending)
            raise UsageError(f"Argument {position} belongs to no flag.", fix="Pass the source as -d FOLDER.")
        name, equals, value = word.lstrip("-").partition("=")
        _exit_if_informative(command, name)
        flag = _find(command, name)
        if not equals and pending and (flag.value or pending[-1].lower() in _BOOLEANS):
            value = pending.pop()
        elif not equals and flag.value:
            raise UsageError("This flag needs a value.", at=f"-{name}")
        elif not equals:
            value = "true"
        if not flag.value and value.lower() not in _BOOLEANS:
            raise UsageError("The value must be true or false.", at=f"-{name}")
        yield flag.key, value if flag.value else _BOOLEANS[value.lower()]


def _find(command: Command, name: str) -> Flag:
    known = {flag.name: flag for flag in command.flags}
    if name not in known:
        fix = "".join(f"Did you mean -{close}?" for close in get_close_matches(name, known, n=1))
        raise UsageError("There is no such flag.", at=f"-{name}", fix=fix or "-h lists the flags.")
    return known[name]


def _exit_if_informative(command: Command, name: str) -> None:
    if name in ("h", "help"):
        width = max(len(flag.name + flag.value) for flag in command.flags) + 3
        lines = (f"  -{f'{flag.name} {flag.value}':{width}}{flag.help}" for flag in command.flags)
        print(f"usage: {command.name} {command.usage}", *lines, sep="\n")
        raise SystemExit
    if name in ("V", "version"):
        from importlib.metadata import version

        print(command.name, version("lightning-web"))
        raise SystemExit


def _read_file(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            return parse_toml(file.read(4 * MAX_TOML_CHARACTERS + 4))
    except OSError as error:
        raise UsageError(f"The settings file cannot be read: {error.strerror}.", at=str(path)) from None
    except SettingsError as error:
        raise UsageError(error.problem, at=str(path), fix=error.fix) from None


def with_absolute_paths(settings: Settings) -> Settings:
    document = settings.document()
    stated = flatten(document)
    paths = {key: stated[key] for key in _PATHS if stated.get(key) and "://" not in stated[key]}
    absolute = {key: str(Path(os.path.expanduser(path)).absolute()) for key, path in paths.items()}  # noqa: PTH111
    return build_settings(overlay(document, nest(absolute)))
