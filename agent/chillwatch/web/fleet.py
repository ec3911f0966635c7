"""The other gateways on the broker, followed in the background."""

import threading

from chillwatch.core.errors import InputError
from chillwatch.publish.listener import Listener
from chillwatch.publish.settings import MqttSettings, load_access
from chillwatch.views.board import Board


class Fleet:
    """The page goes on without it if the broker cannot be reached."""

    def __init__(self, settings: MqttSettings) -> None:
        self.board = Board(settings.topic_prefix)
        self._listener, self._refusal = None, None
        try:
            self._listener = Listener(load_access(settings), self.board.topics, self.board.take)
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
