"""Real servers that live for one `with` block, and need no root rights: PostgreSQL and Redis here.

A program that is not installed is unpacked from the system's packages into `.cache/`.
"""

import fcntl
import os
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

CACHE = Path(__file__).resolve().parent.parent / ".cache"
START_TIMEOUT_S = 90

# Runs the server until it reads a line. If its input just ends, we were killed, and the folder goes too.
WATCHDOG = """
folder=$1; signal=$2; shift 2; exec 3<&0
"$@" & server=$!
(read -r _ <&3; ended=$?; kill -$signal $server; [ $ended = 0 ] || { sleep 1; rm -rf "$folder"; }) &
wait $server
"""


class ServerUnavailableError(Exception):
    """A server could not be found, fetched or started."""


class Service:
    """A server's process. It is never shut down cleanly, so `stop` and `start` amount to a crash."""

    url = ""

    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        is_ready: Callable[[], bool],
        *,
        signal: str = "KILL",
        user: int | None = None,
    ) -> None:
        self._command = ["sh", "-c", WATCHDOG, "sh", str(folder), signal, *command]
        self._folder, self._is_ready, self._user = folder, is_ready, user

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        with (log := self._folder / "server.log").open("a") as output:
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=self._folder,
                user=self._user,
                start_new_session=True,
                bufsize=0,
            )
        deadline_s = time.monotonic() + START_TIMEOUT_S
        while not self._is_ready():
            if self._process.poll() is not None or time.monotonic() > deadline_s:
                self.stop()
                raise ServerUnavailableError(f"The server did not start:\n{log.read_text(errors='replace')}")
            time.sleep(0.02)

    def stop(self) -> None:
        if self._process.stdin and not self._process.stdin.closed:
            self._process.communicate(b"\n")


@contextmanager
def throwaway_postgres() -> Iterator[Service]:
    import psycopg

    def is_ready() -> bool:
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True
        return False

    user = pwd.getpwnam("nobody").pw_uid if os.getuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="postgres-") as name:
        folder, port, password = Path(name), free_port(), os.urandom(12).hex()
        with private_cache("postgres", folder) as cache:
            program, launcher = find_program("postgres", cache, "^postgresql-[0-9]+$")
        (folder / "password").write_text(password)
        if user:
            shutil.chown(folder, user)
        options = "--no-sync", "--auth=password", f"--pwfile={folder}/password", "--username=postgres"
        initdb = str(program.with_name("initdb"))
        run(*launcher, initdb, *options, "--encoding=UTF8", "--locale=C", f"{folder}/data", user=user)
        url = f"postgresql://postgres:{password}@127.0.0.1:{port}/postgres"
        command = [*launcher, str(program), "-D", f"{folder}/data", "-h", "127.0.0.1", "-p", str(port)]
        with Service([*command, "-k", "", "-F"], folder, is_ready, signal="QUIT", user=user) as service:
            service.url = url
            yield service


@contextmanager
def throwaway_redis() -> Iterator[Service]:
    """It keeps nothing on disk, so a restart loses every message."""
    import redis

    def is_ready() -> bool:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)), redis.from_url(url) as client:
            return bool(client.ping())
        return False

    with tempfile.TemporaryDirectory(prefix="redis-") as name:
        folder, port, password = Path(name), free_port(), os.urandom(12).hex()
        with private_cache("redis", folder) as cache:
            program, launcher = find_program("redis-server", cache, "^redis-server$")
        url = f"redis://:{password}@127.0.0.1:{port}/0"
        options = "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", password
        with Service([*launcher, str(program), *options], folder, is_ready) as service:
            service.url = url
            yield service


def free_port() -> int:
    """A port left in TIME_WAIT: a server may ask for it, but for a minute Linux offers it to nobody else."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return int(listener.getsockname()[1])


@contextmanager
def private_cache(name: str, fallback: Path) -> Iterator[Path]:
    """A folder of this user's, which no other process uses until the block ends."""
    wanted = CACHE / f"{name}-user-{os.getuid()}"
    nearest = next(path for path in (wanted, *wanted.parents) if path.exists())
    cache = wanted if os.access(nearest, os.W_OK) else fallback / "cache"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield cache


def find_program(name: str, cache: Path, package_pattern: str) -> tuple[Path, list[str]]:
    """The program, and what must precede it on a command line."""
    places = [
        os.environ.get("PATH", ""),
        "/usr/sbin",
        "/usr/libexec",
        *Path("/usr/lib").glob("postgresql/*/bin"),
    ]
    if installed := shutil.which(name, path=os.pathsep.join(map(str, places))):
        # Redis is a link to a program that behaves as it is named.
        return (real if (real := Path(installed).resolve()).name == name else Path(installed)), []
    root = cache / "packages"
    if not root.exists():
        _unpack_debian_packages(name, root, package_pattern)
    libraries = sorted({str(library.parent) for library in root.glob("**/lib*.so*")})
    return min(root.glob(f"usr/**/*bin/{name}")), ["env", f"LD_LIBRARY_PATH={':'.join(libraries)}"]


def run(*command: str, stdin: str = "", user: int | None = None) -> None:
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, user=user, cwd="/")
    if result.returncode:
        raise ServerUnavailableError(f"`{' '.join(command)}` failed:\n{result.stdout}{result.stderr}")


def _unpack_debian_packages(name: str, root: Path, package_pattern: str) -> None:
    """Fetch a package and whichever of its dependencies are missing."""
    if not (shutil.which("apt-get") and shutil.which("dpkg")):
        raise ServerUnavailableError(
            f"{name} is not on PATH, and it can only be fetched for you on Debian and Ubuntu. "
            "Install it with your package manager, such as brew or dnf."
        )
    print(f"Fetching {name} into {root}. This happens once.", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=root.parent) as folder:
        work = Path(folder)
        for part in ("lists/partial", "cache/archives/partial", "root"):
            (work / part).mkdir(parents=True)
        private = (f"Dir::State::Lists={work}/lists", f"Dir::Cache={work}/cache", "Debug::NoLocking=1")
        apt = ["apt-get", "--quiet", "--yes", *(f"--option={option}" for option in private)]
        run(*apt, "update")
        wanted = f"?name({package_pattern})?version(.)"
        run(*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", wanted)
        for package in work.glob("cache/archives/*.deb"):
            run("dpkg", "-x", str(package), f"{work}/root")
        (work / "root").rename(root)
