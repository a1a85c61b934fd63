"""Where compiled kernels are kept, and compiling them once for an installation.

Kernels live in modules named `*_kernels.py`. Numba's own cache overlooks edits to the helpers that a kernel
imports and the bounds-check flag, so each module has a folder named by a hash of both.
"""

import fcntl
import hashlib
import os
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from importer.kernels.process import cpu_count

BOUNDS_CHECKED = os.environ.get("NUMBA_BOUNDSCHECK") == "1"
MAX_COMPILERS = 4  # Each takes about 300 MiB.

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (importer\.[\w.]+) import", re.MULTILINE)


def cache_root() -> Path:
    return Path(os.environ.get("LIGHTNING_WEB_CACHE") or user_cache_path("lightning-web")) / "kernels"


@cache
def cache_folder(module: str) -> Path:
    # Numba also discards its cache when the file moves or is touched.
    path = _path(module)
    stamp = (BOUNDS_CHECKED, sys.version, _numba_version(), str(path), path.stat().st_mtime_ns)
    digest = hashlib.sha256(repr(stamp).encode())
    for name in sorted(_with_imports(module)):
        digest.update(_source(name).encode())
    return cache_root() / f"{module}-{digest.hexdigest()[:16]}"


def ensure_compiled(announce: Callable[[str], None]) -> None:
    """Compile whatever is missing, in other processes, so that the compiler's memory goes away after."""
    if not _uncompiled_modules():
        return
    announce(
        "Compiling the import kernels for this machine. This happens once and takes about half a minute."
    )
    cache_root().mkdir(parents=True, exist_ok=True)
    with (cache_root() / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with ThreadPoolExecutor(min(MAX_COMPILERS, cpu_count())) as pool:
            list(pool.map(_compile, _uncompiled_modules()))


def _compile(module: str) -> None:
    script = f"import sys; sys.path.insert(0, {str(_ROOT)!r}); import importer.kernels.jit as jit; "
    subprocess.run([sys.executable, "-P", "-c", f"{script} jit.compile_module({module!r})"], check=True)
    (cache_folder(module) / "complete").touch()


def kernel_modules() -> list[str]:
    """The largest first."""
    paths = sorted(_ROOT.glob("importer/**/*_kernels.py"), key=lambda path: -path.stat().st_size)
    return [".".join(path.relative_to(_ROOT).with_suffix("").parts) for path in paths]


def _uncompiled_modules() -> list[str]:
    return [module for module in kernel_modules() if not (cache_folder(module) / "complete").exists()]


def _with_imports(module: str) -> set[str]:
    found, pending = set(), [module]
    while pending:
        name = pending.pop()
        if name not in found:
            found.add(name)
            pending += _IMPORT.findall(_source(name))
    return found


def _path(module: str) -> Path:
    stem = _ROOT.joinpath(*module.split("."))
    return stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")


@cache
def _source(module: str) -> str:
    return _path(module).read_text(encoding="utf-8")


@cache
def _numba_version() -> str:
    return version("numba")
