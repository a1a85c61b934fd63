from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from lightning_web.cli.supervisor import serve


class Command(BaseCommand):
    help = "Run the web server and a worker, until interrupted."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--bind", default="127.0.0.1:8000", metavar="HOST:PORT", help="default: %(default)s"
        )

    def handle(self, *, bind: str, **_: Any) -> None:
        serve(bind)
