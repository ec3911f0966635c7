"""Each chiller's state, monitor and baselines, as the daemon stages and recalls them."""

from collections.abc import Callable
from typing import Any

from msgspec import structs

from chillwatch.store.records import ChillerState, Progress, StoredBaseline, decoded
from chillwatch.store.recovery import Recovery, Spare
from chillwatch.store.renaming import begin_renaming
from chillwatch.store.requests import INSERT_BASELINE
from chillwatch.store.retention import DROP_OLD_GROWN
from chillwatch.store.schema import Database
from chillwatch.store.staging import Staging, as_json


class Chillers:
    def __init__(
        self,
        database: Database,
        query: Callable[..., list[Any]],
        staged: Staging,
        recovery: Recovery,
        progress: Progress,
    ) -> None:
        """`database` is read now, and `query` later, when the file may be another."""
        self._query, self._staged, self._recovery = query, staged, recovery
        self._progress = progress
        self._known: dict[str, tuple[ChillerState, bytes]] = {}  # as last staged
        self._garbled: set[str] = set()
        self._unspared: set[str] = set()  # staged since the recovery copy was last considered
        stored = "SELECT id, state, saved FROM chillers LEFT JOIN monitors ON chiller = id"
        for name, text, monitor in database.execute(stored).fetchall():
            if state := decoded(text, ChillerState):
                self._known[name] = state, monitor if isinstance(monitor, bytes) else b""
            else:
                self._garbled.add(name)

    def states(self) -> list[ChillerState]:
        return [state for state, _ in self._known.values()]

    def get(self, name: str) -> tuple[ChillerState | None, bytes]:
        """The state and the saved monitor."""
        return self._known.get(name, (None, b""))

    def may_have_lost(self, name: str) -> bool:
        """True if a chiller has no stored state, and may not be new all the same."""
        return name not in self._known and (self._progress.forgetful or name in self._garbled)

    def spare_monitor(self, name: str) -> bytes:
        """An older one, for when the stored one proves unusable."""
        spare = self._recovery.spare(name)
        return spare.monitor if spare else b""

    def put(self, state: ChillerState, monitor: bytes) -> None:
        old_state, old_monitor = self.get(state.id)
        if state != old_state:
            self._staged.put("chillers", state.id, as_json(state))
        if monitor != old_monitor:
            self._staged.put("monitors", state.id, monitor)
        self._known[state.id] = structs.replace(state), monitor
        self._unspared.add(state.id)

    def baseline(self, chiller: str, digest: str) -> StoredBaseline | None:
        """None also if its content is no longer what its id says."""
        if staged := self._staged.writes.get(("baseline", chiller, digest)):
            return StoredBaseline(*staged[1])
        query = "SELECT * FROM baselines WHERE chiller = ? AND id = ?"
        found = (StoredBaseline(*row) for row in self._query(query, chiller, digest))
        return next((baseline for baseline in found if baseline.is_intact), None)

    def add_baseline(self, baseline: StoredBaseline) -> None:
        writes, values = self._staged.writes, structs.astuple(baseline)
        writes["baseline", baseline.chiller, baseline.id] = INSERT_BASELINE, values
        if baseline.origin == "grown":
            writes["grown", baseline.chiller] = DROP_OLD_GROWN, (baseline.chiller,)

    def rename(self, old: str, new: str) -> None:
        """All but the chiller's state, which the caller then puts under its new id."""
        begin_renaming(self._staged, self._progress, old, new)
        for name in (old, new):
            self._known.pop(name, None)
            self._unspared.discard(name)
            self._recovery.forget(name)

    def stage_all(self) -> None:
        """For a database that may not hold them."""
        known, self._known = self._known, {}
        for state, monitor in known.values():
            self.put(state, monitor)

    def restore_spares(self) -> list[str]:
        """Stage what the database lacks and the recovery copies have. Returns whose that is."""
        restored = set()
        for spare in self._recovery.spares():
            name, baseline = spare.state.id, spare.baseline
            state, monitor = self.get(name)
            if not state or not monitor or state.revision < spare.state.revision:
                self.put(state := spare.state, spare.monitor)
                restored.add(name)
            if baseline and baseline.id == state.baseline and not self.baseline(name, baseline.id):
                self.add_baseline(baseline)
                restored.add(name)
        return sorted(restored)

    def keep_spares(self) -> int:
        """Once what was staged is committed. Returns about how many bytes that took."""
        written = 0
        for name in list(self._unspared):
            (state, monitor), uptime = self._known[name], self._progress.uptime
            if self._recovery.is_due(state, uptime):
                baseline = self.baseline(name, state.baseline) if state.baseline else None
                self._recovery.keep(Spare(state, monitor, baseline), uptime)
                written += len(monitor) + len(baseline.content if baseline else b"")
            self._unspared.discard(name)
        return written
