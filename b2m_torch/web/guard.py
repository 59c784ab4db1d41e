"""What every request passes before its body is read: its Host, its Origin, its key and its size."""

import ipaddress
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import HttpUrl, TypeAdapter, ValidationError
from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from b2m_torch.analysis.report_style import STYLE_HASH
from b2m_torch.errors import InputError
from b2m_torch.labelling.store.database import StoreError
from b2m_torch.labelling.store.states import Stale

HEADERS = {
    # The report's preview is a sandboxed frame, which inherits this policy. It has one style sheet, and inline images.
    "Content-Security-Policy": f"default-src 'none'; script-src 'self'; style-src 'self' '{STYLE_HASH}'; "
    "img-src 'self' blob: data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",  # an older link has its key in the query
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
NO_KEY = "This needs a key. Open the whole link that you were given, or send the header Authorization: Bearer KEY."


@dataclass(frozen=True)
class Address:
    """Where a server listens, and the address under which a proxy offers it."""

    host: str = "127.0.0.1"
    public_url: str | None = None

    def __post_init__(self) -> None:
        if self.public_url is not None:
            object.__setattr__(self, "public_url", _as_browsers_send_it(self.public_url))

    @property
    def is_private(self) -> bool:
        return _is_loopback(self.host) and not self.public_url

    def knows(self, host_header: str) -> bool:
        """Another site can point a name of its own at this machine, but it cannot pose as a bare IP address."""
        name = _hostname(f"//{host_header}")
        if _is_loopback(name) or (name and name == _hostname(self.public_url or "")):
            return True
        return not _is_loopback(self.host) and (
            _is_ip(name) or name in (self.host.lower(), socket.gethostname().lower())
        )

    def trusts(self, origin: str, host_header: str) -> bool:
        own = (f"http://{host_header}", f"https://{host_header}", self.public_url or "")
        return bool(_origin(origin)) and _origin(origin) in map(_origin, own)


@dataclass
class Guard:
    """`identify` gives who may make a request with this key, or None. Routes find that in `request.state.person`."""

    app: ASGIApp
    address: Address
    identify: Callable[[str, str], object]  # from the path and the key
    most_bytes: Callable[[str], int]  # of a body, from the path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        if scope["type"] != "http":
            return
        app = self._refusal(Request(scope)) or RequestBodyLimitMiddleware(self.app, self.most_bytes(scope["path"]))
        await app(scope, receive, with_headers)

    def _refusal(self, request: Request) -> Response | None:
        host, origin, path = request.headers.get("host", ""), request.headers.get("origin"), request.scope["path"]
        if not self.address.knows(host):
            return _refused(403, "This server does not go by that name. Start it with --public-url to give it one.")
        if origin is not None and not self.address.trusts(origin, host):
            return _refused(403, "Pages of other sites may not use this server.")
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if (person := self.identify(path, key.strip() if scheme.lower() == "bearer" else "")) is None:
            return _refused(401, NO_KEY)
        length, limit = request.headers.get("content-length", ""), self.most_bytes(path)
        if length.isdecimal() and int(length) > limit:
            return _refused(413, f"That is more than the limit of {limit // 2**20:,} MiB.")
        request.state.person = person
        return None


def guard(
    app: FastAPI, address: Address, identify: Callable[[str, str], object], most_bytes: Callable[[str], int]
) -> None:
    """Also, a user's mistake gets one line in `detail`."""
    app.add_middleware(Guard, address=address, identify=identify, most_bytes=most_bytes)

    @app.exception_handler(InputError)
    async def mistake(_: Request, error: InputError) -> Response:
        return _refused(503 if isinstance(error, StoreError) else 409 if isinstance(error, Stale) else 400, str(error))

    @app.exception_handler(OSError)
    async def trouble(_: Request, error: OSError) -> Response:
        return _refused(503, f"{error.strerror or error}.")

    @app.exception_handler(UnicodeError)
    async def half_a_character(_: Request, error: UnicodeError) -> Response:
        return _refused(400, "The request has text that is not valid Unicode.")

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return _refused(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}.")


def _refused(status: int, message: str) -> Response:
    return JSONResponse({"detail": message.encode(errors="replace").decode()}, status)


def _as_browsers_send_it(url: str) -> str:
    """In lower case and punycode, with no port that goes without saying."""
    try:
        parsed = TypeAdapter(HttpUrl).validate_python(url)
    except ValidationError as error:
        fault = error.errors()[0]["msg"].rpartition(", ")[2]
    else:
        name = _hostname(str(parsed))
        fault = "it must have no spaces, user, query or fragment" * bool(parsed.username or re.search(r"[\s?#]", url))
        fault = fault or "no browser can reach that host" * bool(
            re.fullmatch(r"[0.:]+|.*([^\w.:-]|\.\.).*|\..*", name) or parsed.port == 0
        )
    if fault:
        raise InputError(f"--public-url {url!r} cannot be linked to: {fault}. Write it like https://tags.example.org")
    return str(parsed).rstrip("/")


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _origin(url: str) -> tuple[str, str] | None:
    return (urlsplit(url).scheme, urlsplit(url).netloc.lower()) if _hostname(url) else None


def _is_ip(name: str) -> bool:
    try:
        return bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def _is_loopback(name: str) -> bool:
    return name == "localhost" or (_is_ip(name) and ipaddress.ip_address(name).is_loopback)
