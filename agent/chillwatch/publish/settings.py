"""The `[mqtt]` table, and the secrets and certificates that it points to."""

import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct, structs

from chillwatch.core.errors import InputError
from chillwatch.strict_toml import read_limited, read_text

MAX_SECRET_BYTES = 8192
MAX_PEM_BYTES = 2_000_000
_HOST = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|([0-9a-fA-F]{0,4}:){2,7}[\w.%]*")
_PREFIX = re.compile(r"[^+#/]+(/[^+#/]+)*")
_PAGE = re.compile(r"https?://[^\s/?#@]+(/[^\s?#]*)?")
_FILES = ("password_file", "ca_file", "cert_file", "key_file")

Text = Annotated[str, Meta(min_length=1, max_length=1000)]


class MqttSettings(Struct, frozen=True, kw_only=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    protocol: Literal["5", "3.1.1"] = "5"
    client_id: Text | None = None
    keepalive: Annotated[int, Meta(ge=1, le=3600)] = 60
    max_in_flight: Annotated[int, Meta(ge=1, le=1000)] = 20
    topic_prefix: Annotated[str, Meta(max_length=200)] = "chillwatch"
    retain: bool = True
    qos: Literal[0, 1] = 1
    tls: bool = False
    alpn: Annotated[str, Meta(pattern="^[!-~]{1,255}$")] | None = None
    ca_file: Text | None = None
    cert_file: Text | None = None
    key_file: Text | None = None
    username: Text | None = None
    password_file: Text | None = None
    password_credential: Text | None = None
    allow_plaintext_password: bool = False
    home_assistant: bool = False

    def __post_init__(self) -> None:
        password = self.password_file or self.password_credential
        mistakes = {
            # The value is not repeated: a pasted URL may hold a password.
            "host must be a bare name or address, without scheme, user or port": (
                not _HOST.fullmatch(self.host)
            ),
            "give password_file or password_credential, not both": (
                self.password_file and self.password_credential
            ),
            "a password needs a username": password and not self.username,
            "the password would cross the network in clear: set tls = true, "
            "or allow_plaintext_password = true": (
                password and not (self.tls or self.allow_plaintext_password)
            ),
            "ca_file, cert_file and alpn need tls = true": (
                (self.ca_file or self.cert_file or self.alpn) and not self.tls
            ),
            'topic_prefix must be like "site/chillwatch": no + or #, and no / at either end': not (
                _PREFIX.fullmatch(self.topic_prefix) and self.topic_prefix.isprintable()
            ),
            "key_file needs cert_file": self.key_file and not self.cert_file,
        }
        if any(mistakes.values()):
            raise ValueError("\n".join(text for text, made in mistakes.items() if made))

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.tls else 1883)

    def resolved(self, folder: Path) -> Self:
        files = {key: str(folder / name) for key in _FILES if (name := getattr(self, key))}
        return structs.replace(self, **files)


class NotifySettings(Struct, frozen=True, kw_only=True):
    """The `[notify]` table. The URLs hold passwords, so they have a file of their own."""

    urls_file: Text | None = None
    urls_credential: Text | None = None
    every_gateway: bool = False  # on the broker, and not only this one
    digest: Literal[
        "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday", "never"
    ] = "monday"
    units: Literal["si", "us"] = "si"
    page_url: Text | None = None  # where readers reach the plant's page

    def __post_init__(self) -> None:
        if self.urls_file and self.urls_credential:
            raise ValueError("give urls_file or urls_credential, not both")
        if self.page_url and not (_PAGE.fullmatch(self.page_url) and self.page_url.isprintable()):
            raise ValueError(
                'page_url must be like "https://plant.example:8443", without a password or a query'
            )

    def resolved(self, folder: Path) -> Self:
        return structs.replace(self, urls_file=self.urls_file and str(folder / self.urls_file))


@dataclass(frozen=True)
class Access:
    """All that it takes to reach the broker. Equal only if no file has changed either."""

    settings: MqttSettings
    password: str | None = field(repr=False)
    pem_files: tuple[bytes, ...] = field(repr=False)
    tls: ssl.SSLContext | None = field(compare=False)


def load_access(settings: MqttSettings) -> Access:
    names = filter(None, (settings.ca_file, settings.cert_file, settings.key_file))
    pem_files = tuple(read_limited(Path(name), MAX_PEM_BYTES) for name in names)
    password = read_secret(settings.password_file, settings.password_credential, "mqtt.password")
    return Access(settings, password, pem_files, _tls_context(settings))


def read_secret(file: str | None, credential: str | None, key: str) -> str | None:
    """From a file, or from a systemd credential. `key` is what their two settings begin with."""
    if file:
        path = Path(file)
    elif credential:
        folder = os.environ.get("CREDENTIALS_DIRECTORY")
        if not folder:
            raise InputError(
                f"{key}_credential: systemd passed no credentials; "
                f"add LoadCredential={credential}:FILE to the unit, or use {key}_file"
            )
        path = Path(folder, credential)
    else:
        return None
    secret = read_text(path, MAX_SECRET_BYTES).rstrip("\r\n")
    if not secret:
        raise InputError(f"{path}: the file is empty ({key}_file)")
    return secret


def _tls_context(settings: MqttSettings) -> ssl.SSLContext | None:
    if not settings.tls:
        return None
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except ssl.SSLError:
        raise InputError(f"{settings.ca_file}: holds no certificate in PEM form") from None
    # Python 3.13 would refuse a home-made authority that lacks the key usage extension.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if settings.alpn:
        context.set_alpn_protocols([settings.alpn])
    if settings.cert_file:
        try:
            # An empty passphrase keeps OpenSSL from asking for one on a terminal.
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
        except ssl.SSLError:
            raise InputError(
                f"{settings.cert_file}: not a PEM certificate with a matching, unencrypted key "
                f"in {settings.key_file or 'the same file'}"
            ) from None
    return context
