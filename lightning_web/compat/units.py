"""Durations and sizes as Lightning prints them."""

_SIZE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")


def duration(seconds: float) -> str:
    """Go's form: 87.888ms, 1.204s, 1h2m3s."""
    if 0 < seconds < 1:
        return f"{round(seconds * 1000, 3):g}ms"
    minutes, rest = divmod(round(seconds, 3), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}h" * bool(hours) + f"{minutes}m" * bool(hours or minutes) + f"{round(rest, 3):g}s"


def size(byte_count: int) -> str:
    power = min(max(0, byte_count.bit_length() - 1) // 10, len(_SIZE_UNITS) - 1)
    return f"{byte_count / 1024**power:.4g}{_SIZE_UNITS[power]}"
