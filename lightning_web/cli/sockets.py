"""Listening sockets for `serve --bind` and `status-addr`."""

import socket
from urllib.parse import urlsplit


def listen(bind: str, *, default_host: str) -> socket.socket:
    """`bind` is HOST:PORT, :PORT or PORT. An empty host is every interface. Raises OSError or ValueError."""
    address = urlsplit(f"//:{bind}" if bind.isdigit() else f"//{bind}")
    if address.port is None:
        raise ValueError("write HOST:PORT")
    host = address.hostname or default_host
    is_dual = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if is_dual or ":" in host else socket.AF_INET
    return socket.create_server((host, address.port), family=family, dualstack_ipv6=is_dual)


def url_of(listener: socket.socket, scheme: str = "http") -> str:
    host, port = listener.getsockname()[:2]
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}/"
