"""What a monitor needs after a restart."""

import msgspec
from msgspec import Struct, field

from chillwatch.core.alarms.data_watch import DataWatch
from chillwatch.core.alarms.life_cycle import AlarmMemory
from chillwatch.core.energy.days import Ledger
from chillwatch.core.machine.scope import Basis
from chillwatch.core.rezero import Rezero
from chillwatch.core.watch import WatchMemory

FORMAT = 2


class Saved(Struct):
    format: int = FORMAT
    lineage: str = ""  # of the baseline that the watches' evidence belongs to
    bases: dict[str, Basis] = {}  # that their spells were placed by
    conventions: dict[str, str] = {}
    alarms: AlarmMemory = field(default_factory=AlarmMemory)
    data: DataWatch = field(default_factory=DataWatch)
    watches: dict[str, WatchMemory] = {}
    ledger: Ledger = field(default_factory=Ledger)
    offsets: Rezero = field(default_factory=Rezero)
    maintenance_until: float | None = None

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)
