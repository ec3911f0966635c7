"""`chillwatch web`: the plant's page."""

from pathlib import Path

import click

from chillwatch.commands import _options
from chillwatch.core.errors import InputError

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8080, show_default=True)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Beyond loopback it needs a password and a certificate.",
)
@click.option("--password-file", type=click.Path(), help="A file that holds only the password.")
@click.option("--cert-file", type=_FILE, help="The page's certificate, for HTTPS.")
@click.option("--key-file", type=_FILE, help="Its key, if that is not in the same file.")
@click.option("--name", "names", multiple=True, help="Another host name that the page is under.")
@click.option("--no-broker", is_flag=True, help="Leave out the other gateways on the broker.")
@_options.config
def web(
    port: int,
    host: str,
    password_file: str | None,
    cert_file: Path | None,
    key_file: Path | None,
    names: tuple[str, ...],
    no_broker: bool,
    config_path: Path,
) -> None:
    """Serve a page of all chillers, ranked by what needs attention. It only reads."""
    from chillwatch.config import load_config
    from chillwatch.publish.settings import read_secret
    from chillwatch.web.access import Access, is_loopback
    from chillwatch.web.fleet import Fleet

    if not is_loopback(host) and not (password_file and cert_file):
        raise InputError(f"--host {host} is beyond loopback: give --password-file and --cert-file")
    if key_file and not cert_file:
        raise InputError("--key-file needs --cert-file")
    password = read_secret(password_file, None, "password")
    try:
        from chillwatch.web.app import make_app
        from chillwatch.web.pages import Pages
        from chillwatch.web.server import serve
    except ModuleNotFoundError as error:
        advice = "in the checkout, run pip install '.[web]'"
        raise InputError(f"the page needs {error.name}: {advice}") from None

    config = load_config(config_path)
    fleet = None if no_broker else Fleet(config.mqtt)
    app = make_app(Pages(config, fleet), Access.of(host, names, password))
    serve(app, host, port, cert_file, key_file)
