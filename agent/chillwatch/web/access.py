"""Who may ask for the page, and under which names."""

import hmac
import socket
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

_WRONG_PASSWORD_SECONDS = 0.5  # slows guessing


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_own_address(host: str) -> bool:
    """Only an address of this machine can be bound. Nothing is sent, and no name looked up."""
    try:
        family = socket.AF_INET if ip_address(host).version == 4 else socket.AF_INET6
        with socket.socket(family) as probe:
            probe.bind((host, 0))
    except (ValueError, OSError):
        return False
    return True


@dataclass(frozen=True)
class Access:
    names: frozenset[str] = frozenset()
    remote: bool = False  # whether it listens beyond loopback
    password: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, address: str, names: Iterable[str], password: str | None) -> "Access":
        remote = not is_loopback(address)
        own = (address, socket.gethostname(), f"{socket.gethostname()}.local") if remote else ()
        return cls(frozenset(name.lower() for name in (*names, *own)), remote, password)

    def is_ours(self, header: str) -> bool:
        """Another site's script can reach the port by pointing its own name at this machine."""
        try:
            parts = urlsplit(f"//{header}")
            host, _ = (parts.hostname or "").rstrip("."), parts.port
        except ValueError:
            return False
        if parts.netloc != header or "@" in header:
            return False
        return is_loopback(host) or host in self.names or (self.remote and _is_own_address(host))

    def admits(self, password: str | None) -> bool:
        if self.password is None:
            return True
        if hmac.compare_digest((password or "").encode(), self.password.encode()):
            return True
        if password:
            time.sleep(_WRONG_PASSWORD_SECONDS)
        return False
