"""The server. Tornado waits on all connections in one thread, so a slow client holds up nobody."""

import asyncio
import logging
import os
import signal
import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
from flask import Flask
from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.wsgi import WSGIContainer

from chillwatch.core.errors import InputError

_NICENESS = 10  # the daemon's polls come first
_THREADS = 4  # that draw pages
_PATIENCE_SECONDS = 10.0  # for a request to arrive whole
_MOST_HEADER_BYTES = 16_384
_MOST_BODY_BYTES = 65_536


def serve(app: Flask, host: str, port: int, certificate: Path | None, key: Path | None) -> None:
    """Until SIGTERM or Ctrl-C."""
    tls = _tls(certificate, key) if certificate else None
    os.nice(_NICENESS)  # before the threads start, as each has its own
    for chatter in ("tornado.access", "tornado.general"):  # or any client could fill the journal
        logging.getLogger(chatter).setLevel(logging.CRITICAL)
    asyncio.run(_serve(app, host, port, tls))


def _tls(certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # An empty passphrase keeps OpenSSL from asking for one on a terminal.
        context.load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise InputError(
            f"{certificate}: not a PEM certificate with a matching, unencrypted key "
            f"in {key or 'the same file'}"
        ) from None
    return context


async def _serve(app: Flask, host: str, port: int, tls: ssl.SSLContext | None) -> None:
    try:
        sockets = bind_sockets(port, host)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from None
    server = HTTPServer(
        WSGIContainer(app, ThreadPoolExecutor(_THREADS)),
        ssl_options=tls,
        idle_connection_timeout=_PATIENCE_SECONDS,
        body_timeout=_PATIENCE_SECONDS,
        max_header_size=_MOST_HEADER_BYTES,
        max_body_size=_MOST_BODY_BYTES,
        max_buffer_size=_MOST_HEADER_BYTES + _MOST_BODY_BYTES,
    )
    server.add_sockets(sockets)
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    shown = f"[{host}]" if ":" in host else host
    click.echo(f"Serving http{'s' * bool(tls)}://{shown}:{sockets[0].getsockname()[1]}/", err=True)
    await stopping.wait()
    server.stop()
    await server.close_all_connections()
