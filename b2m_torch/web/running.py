"""Listening on a port, and serving an app there until Ctrl-C."""

import errno
import signal
import socket

import uvicorn
from starlette.types import ASGIApp

from b2m_torch.errors import InputError
from b2m_torch.web.guard import Address

PORTS_TRIED = 20


def listen(host: str, port: int | None, usual_port: int) -> socket.socket:
    """With no `port`, on the first free one from the usual one up."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    takes_both = host == "::" and socket.has_dualstack_ipv6()
    for number in range(usual_port, usual_port + PORTS_TRIED) if port is None else [port]:
        try:
            listener = socket.create_server((host, number), family=family, dualstack_ipv6=takes_both)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise InputError(f"Cannot listen on {host}, port {number}: {error.strerror}.") from None
        else:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply's body waits 40 ms
            return listener
    raise InputError(f"Port {number} is in use. Choose another with --port.")


def url_of(address: Address, listener: socket.socket) -> str:
    host = socket.gethostname() if address.host in ("0.0.0.0", "::", "") else address.host
    own = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    return (address.public_url or own).rstrip("/")


def serve(app: ASGIApp, listener: socket.socket, *, last_seconds: int = 2) -> None:
    """Once told to stop, it gives the requests under way `last_seconds`. There is no log, as it would hold keys."""
    options = uvicorn.Config(
        app, log_level="warning", access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=last_seconds
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn passes it on, and the caller must tidy up
    uvicorn.Server(options).run([listener])
