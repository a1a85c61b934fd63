"""`lightning-import-ctl`: stands in for `tidb-lightning-ctl`. It does one action and ends."""

from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from lightning_web.cli.flags import FLAGS, Command, Flag, read_options, settings_from, with_absolute_paths
from lightning_web.cli.terminal import UsageError, run_and_exit

# A key names the module and the function that do the action.
ACTIONS = (
    Flag("checkpoint-remove", "checkpoints:remove", "all|TABLE", "forget the import, and keep its rows"),
    Flag("checkpoint-error-destroy", "checkpoints:destroy", "all|TABLE", "empty unfinished tables"),
    Flag("checkpoint-error-ignore", "checkpoints:ignore", "all|TABLE", "not needed: errors block no rerun"),
    Flag("checkpoint-dump", "checkpoints:dump", "FOLDER", "write tables.csv, engines.csv and chunks.csv"),
    Flag("check-local-storage", "checkpoints:check_scratch", "", "list tables whose scratch files are gone"),
    Flag("switch-mode", "stores:switch_mode", "import|normal", "switch every TiKV store"),
    Flag("fetch-mode", "stores:fetch_mode", "", "show each TiKV store's mode"),
    Flag("compact", "stores:compact", "", "compact every TiKV store in full"),
)
_USAGE = """ACTION [-config FILE] [flags]

Act on an unfinished import, or on the cluster. Give it the import's own flags, and one of the first eight.
"""
_CTL = Command("lightning-import-ctl", _USAGE, (*ACTIONS, *FLAGS))


def main() -> NoReturn:
    run_and_exit(run)


def run(arguments: Sequence[str]) -> int:
    options = read_options(_CTL, arguments)
    asked = {flag.key: value for flag in ACTIONS if (value := options.pop(flag.key, None))}
    if len(asked) != 1:
        raise UsageError("Give exactly one action.", fix="-h lists them.")
    settings = with_absolute_paths(settings_from(options))
    [(key, value)] = asked.items()
    module, function = key.split(":")
    if module == "checkpoints":
        from lightning_web.cli.startup import set_up_django

        set_up_django()
    action = getattr(import_module(f"lightning_web.cli.ctl_{module}"), function)
    values = () if value is True else (value,)
    action(settings, *values)
    return 0


if __name__ == "__main__":
    main()
