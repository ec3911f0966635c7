"""The other gateways on the broker, followed in the background."""

import threading

from chillwatch.core.errors import InputError
from chillwatch.publish.listener import Listener
from chillwatch.publish.settings import MqttSettings, load_access
from chillwatch.views.board import Board, GatewayRow
from chillwatch.views.standing import Standing


class Fleet:
    """The page goes on without it if the broker cannot be reached."""

    def __init__(self, settings: MqttSettings, own: str, stale_seconds: float) -> None:
        self._board, self._own = Board(settings.topic_prefix, stale_seconds), own
        self._listener, self._refusal = None, None
        try:
            self._listener = Listener(load_access(settings), self._board.topics, self._board.take)
        except InputError as error:
            self._refusal = str(error)
        else:
            threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        while self._listener:
            self._listener.listen(60)

    @property
    def trouble(self) -> str | None:
        return self._listener.trouble if self._listener else self._refusal

    def chillers(self) -> list[Standing]:
        rows = [row for row in self._board.chillers() if row.gateway != self._own]
        for row in rows if self.trouble else ():
            row.link = "stale"
            row.worsen("stale")
        return rows

    def gateways(self) -> list[GatewayRow]:
        rows = [row for row in self._board.gateways() if row.gateway != self._own]
        for row in rows if self.trouble else ():
            row.link = "stale"
        return rows
