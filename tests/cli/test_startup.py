import sqlite3
import stat
import sys
from contextlib import closing

from django.core.management import call_command

from tests.cli.conftest import IMPORT, WEB

SET_UP = """
import os, sys
os.environ["DJANGO_SETTINGS_MODULE"] = "lightning_web.core_settings"
from lightning_web.cli import importing, flags, startup
startup.set_up_django()
from lightning_web.cli import session
from django.conf import settings
print(settings.SECRET_KEY, *sys.modules)
"""


def structure(home):
    with closing(sqlite3.connect(home / "lightning-web.sqlite3")) as database:
        columns = (
            'SELECT m.name, c.name, c.type, c."notnull" FROM sqlite_master m, pragma_table_info(m.name) c'
        )
        indexes = """SELECT m.name, i."unique", (SELECT group_concat(name) FROM pragma_index_info(i.name))
            FROM sqlite_master m, pragma_index_list(m.name) i"""
        history = "SELECT app, name FROM django_migrations", "SELECT codename FROM auth_permission"
        return [sorted(database.execute(query)) for query in (columns, indexes, *history)]


def test_several_commands_may_start_at_once_on_a_fresh_home(commands):
    processes = [commands.start(sys.executable, "-c", SET_UP) for _ in range(4)]
    outputs = [process.communicate() for process in processes]
    assert [stderr for _, stderr in outputs] == [""] * 4
    assert len({stdout.split()[0] for stdout, _ in outputs}) == 1
    assert stat.S_IMODE(commands.home.stat().st_mode) == 0o700
    assert stat.S_IMODE((commands.home / "secret-key").stat().st_mode) == 0o600
    heavy = {"celery", "kombu", "rest_framework", "django.contrib.admin", "django.db.migrations.executor"}
    heavy |= {"prometheus_client", "http.server", "lightning_web.compat.routes"}
    assert not heavy & set(outputs[0][0].split())


def test_a_home_made_by_the_command_ends_up_as_the_migrations_make_it(commands):
    commands.run(sys.executable, "-c", SET_UP)
    assert "There is no user 'nobody'" in commands.run(*WEB, "token", "nobody").stderr
    by_command = structure(commands.home)
    commands.environment["LIGHTNING_WEB_HOME"] += "-migrated"
    commands.run(*WEB, "migrate")
    assert structure(commands.home.with_name("home-migrated")) == by_command


def test_the_migrations_match_the_models(db, capsys):
    call_command("makemigrations", "--check", "--dry-run")
    assert "No changes" in capsys.readouterr().out


def test_an_unusable_home_is_one_line_and_no_traceback(commands):
    commands.home.touch()
    for done in commands.run(*IMPORT, "-d", "/data"), commands.run(*WEB, "token", "admin"):
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        assert "LIGHTNING_WEB_HOME" in done.stderr


def test_help_exits_0_and_a_wrong_flag_2(commands):
    assert [commands.run(*IMPORT, flag).returncode for flag in ("-h", "--bogus")] == [0, 2]


CRASH_EARLY = """
from lightning_web.cli import importing, startup
def broken_set_up():
    raise KeyError("SECRET".lower())
startup.set_up_django = broken_set_up
importing.main()
"""


def test_a_crash_before_the_log_is_open_shows_its_place_and_not_its_text(commands):
    done = commands.run(sys.executable, "-c", CRASH_EARLY, "-d", "/data")
    assert done.returncode == 1
    assert "line 4, in broken_set_up" in done.stderr
    assert "internal error (KeyError). No log is open yet" in done.stderr
    assert "secret" not in done.stderr
