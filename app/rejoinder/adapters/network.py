"""What the adapters that open connections share."""

import ipaddress
import os
import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from rejoinder.model.problems import Mistake
from rejoinder.model.settings import Setting


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def proxy_for(url: str) -> str | None:
    """By HTTPS_PROXY, HTTP_PROXY and NO_PROXY."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    port = parts.port or (443 if parts.scheme == "https" else 80)
    with_port = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    is_direct = is_loopback(host) or proxy_bypass(host) or proxy_bypass(with_port)
    return None if is_direct else getproxies().get(parts.scheme)


def trusting(ca_file: Setting | None, folder: Path) -> ssl.SSLContext:
    """Trusts that file alone, or without one the system's authorities. Raises Mistake."""
    name = ca_file.resolve() if ca_file else ""
    try:
        return ssl.create_default_context(cafile=folder / name if name else None)
    except OSError:
        assert ca_file
        raise Mistake(f"`{ca_file}` is not a file of PEM certificates", ca_file.place) from None


def why_unreachable(error: BaseException) -> str:
    """The libraries' own messages name the address, which may have come from the environment."""
    cause: BaseException | None = error
    while cause:
        cause = getattr(cause, "certificate_error", cause)  # aiohttp's wrapper is a subclass, without the details
        if isinstance(cause, ssl.SSLCertVerificationError):
            wrong_name = "mismatch" in cause.verify_message
            return f"its certificate is {'for another host' if wrong_name else 'not trusted: ' + cause.verify_message}"
        if isinstance(cause, ssl.SSLError):
            return f"TLS failed: {(cause.reason or 'no reason given').replace('_', ' ').lower()}"
        if isinstance(cause, socket.gaierror):
            return "its host name is unknown"
        if isinstance(cause, TimeoutError):
            return "no answer in time"
        if isinstance(cause, OSError) and cause.errno and not cause.__cause__:
            return os.strerror(cause.errno).lower()
        cause = cause.__cause__ or cause.__context__
    return f"the connection broke ({type(error).__name__})"
