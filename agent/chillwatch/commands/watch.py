"""`chillwatch watch`: every gateway on a broker."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import click

_FILE = click.Path(exists=True, dir_okay=False)


@click.command()
@click.option("--config", type=_FILE, help="Take the broker from a gateway's TOML file.")
@click.option("--host", help="The broker.  [default: 127.0.0.1]")
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 1883, or 8883 with --tls]")
@click.option("--protocol", type=click.Choice(["5", "3.1.1"]), help="[default: 5]")
@click.option("--topic-prefix", help="[default: chillwatch]")
@click.option("--tls", is_flag=True, help="Encrypt, and verify the broker.")
@click.option("--ca-file", type=_FILE, help="[default: the system's authorities]")
@click.option("--cert-file", type=_FILE, help="A client certificate.")
@click.option("--key-file", type=_FILE, help="Its key.")
@click.option("--username")
@click.option("--password-file", type=_FILE, help="A file that holds only the password.")
@click.option("--allow-plaintext-password", is_flag=True, help="Send the password without --tls.")
@click.option(
    "--stale-after",
    "stale",
    type=click.IntRange(min=1),
    metavar="SECONDS",
    help="Older news is marked stale.  [default: 180, or three of a gateway's polls]",
)
@click.option("--once", is_flag=True, help="Print the board and exit, as when output is piped.")
@click.option("--json", "as_json", is_flag=True, help="Print the board once, as JSON.")
def watch(config: str | None, stale: int | None, once: bool, as_json: bool, **options: Any) -> None:
    """Show every gateway on a broker, live, with the worst chiller first."""
    import msgspec

    from chillwatch.core.errors import InputError
    from chillwatch.publish.listener import Listener
    from chillwatch.publish.settings import MqttSettings, load_access
    from chillwatch.views.board import Board
    from chillwatch.views.board_screen import joined, sections, show_live

    settings = MqttSettings()
    if config:
        from chillwatch.config import load_config

        settings = load_config(Path(config)).mqtt
    given = {key: value for key, value in options.items() if value}
    if "password_file" in given:  # a systemd credential is for the daemon alone
        given["password_credential"] = None
    try:
        settings = msgspec.convert(msgspec.structs.asdict(settings) | given, MqttSettings)
    except msgspec.ValidationError as error:
        raise InputError(f"{error}\n(Each such key is also an option: see --help.)") from None

    board = Board(settings.topic_prefix, stale)
    with closing(Listener(load_access(settings), board.topics, board.take)) as listener:
        listener.start()
        if as_json:
            rows = {"schema": 1, "chillers": board.chillers(), "gateways": board.gateways()}
            click.echo(msgspec.json.encode(rows))
        elif once or not (sys.stdout.isatty() and sys.stdin.isatty()):
            for line in joined(sections(board, listener.broker)):
                click.secho(line.text, fg=line.colour, bold=line.bold)
        else:
            show_live(board, listener)
