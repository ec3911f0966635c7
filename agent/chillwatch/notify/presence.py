"""Which gateways have fallen silent.

A broker that lost power with its gateway sends no will. It comes back with no status at all, or
with a retained one that says "online" for ever. So only a live message shows that a gateway runs.
"""

from collections.abc import Collection, Iterable

from chillwatch.notify.notices import Notice
from chillwatch.notify.spool import Known, Spool
from chillwatch.views.times import shown

OFFLINE_SECONDS = 600.0  # so that a restart or a short outage is no news

_TO_DO = {
    "gateway": "the gateway's power and network, then `systemctl status chillwatch` on it",
    "broker": "that the broker runs, and the network to it",
}


class Presence:
    def __init__(self, spool: Spool, expected: Iterable[str]) -> None:
        self._spool = spool
        # Counted in running time, since a gateway's clock jumps when it boots.
        self.silence = dict.fromkeys(expected, 0.0)  # seconds, by gateway
        self._heard: set[str] = set()  # since the last review
        self._broker_silence = 0.0

    def hear(self, gateway: str, *, alive: bool) -> None:
        if gateway not in self.silence:
            self.silence[gateway] = 0.0
            self._spool.expect_gateway(gateway)
        (self._heard.add if alive else self._heard.discard)(gateway)
        if alive:
            self.silence[gateway] = 0.0

    def forget(self, gateway: str) -> None:
        self.silence.pop(gateway, None)
        self._spool.forget_gateway(gateway)

    def review_broker(self, name: str, trouble: str | None, elapsed: float, now: float) -> None:
        self._broker_silence = self._broker_silence + elapsed if trouble else 0.0
        with self._spool.atomic():
            self._tell("broker", f"broker {name}", not trouble, self._broker_silence, (), now)

    def review(self, chillers: Collection[str], elapsed: float, now: float) -> None:
        """Call only while the broker is heard. `chillers` are the known gateway/chiller names."""
        with self._spool.atomic():
            for gateway in self.silence:
                heard = gateway in self._heard
                self.silence[gateway] += 0.0 if heard else elapsed
                self._tell("gateway", gateway, heard, self.silence[gateway], chillers, now)
        self._heard.clear()

    def _tell(
        self,
        what: str,
        name: str,
        heard: bool,
        silence: float,
        chillers: Collection[str],
        now: float,
    ) -> None:
        if not heard and silence < OFFLINE_SECONDS:
            return
        standing = self._spool.standing(name)
        if heard != bool(standing):
            return
        label = f"{what.capitalize()} {name.removeprefix('broker ')}"
        if heard:
            title, text = f"{label}: back online", f"Back by {shown(now)}."
        else:
            title = f"{label}: offline, act soon"
            text = (
                f"What to do: Check {_TO_DO[what]}.\nSince: {shown(now - silence)} or before\n"
                "No alarm can reach you from there meanwhile."
            )
        own = tuple(each for each in chillers if each.startswith(f"{name}/"))
        self._spool.backlog.add(Notice(name, title, text, heard, "offline", own), now)
        for known in standing or [Known(f"{name}@{now}", name, name)]:
            known.over = heard
            self._spool.remember(known, now)
