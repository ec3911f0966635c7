"""What a monitor needs after a restart."""

import msgspec
from msgspec import Struct, field

from chillwatch.core.alarms.data_watch import DataWatch
from chillwatch.core.alarms.life_cycle import AlarmMemory
from chillwatch.core.alarms.watch import WatchMemory
from chillwatch.core.baseline.rezero import Rezero
from chillwatch.core.diagnosis.averages import Stored
from chillwatch.core.diagnosis.evidence import Gathered
from chillwatch.core.energy.days import Ledger
from chillwatch.core.intake.intake import IntakeMemory
from chillwatch.core.machine.scope import Basis
from chillwatch.core.table import Table

FORMAT = 3


class Saved(Struct):
    format: int = FORMAT
    lineage: str = ""  # of the baseline that the evidence belongs to
    bases: dict[str, Basis] = {}  # that its rows were placed by
    conventions: dict[str, str] = {}
    intake: IntakeMemory = field(default_factory=IntakeMemory)
    gathered: dict[str, Gathered] = {}
    offsets: Rezero = field(default_factory=Rezero)
    ledger: Ledger = field(default_factory=Ledger)
    lately: Stored = {}  # see `Accounts`
    alarms: AlarmMemory = field(default_factory=AlarmMemory)
    data: DataWatch = field(default_factory=DataWatch)
    watches: dict[str, WatchMemory] = {}
    maintenance_until: float | None = None
    maintenance_by: str | None = None
    hour: Table = Table()  # the audit's unfinished one

    def encode(self) -> bytes:
        # Copied, because it is kept, and the encoder leaves it in a buffer half as large again.
        return bytes(memoryview(msgspec.msgpack.encode(self)))
