"""What is to be read from one device, and how its refusals change that."""

from dataclasses import dataclass

from chillwatch.core.machine.signals import Reading
from chillwatch.sources.modbus.blocks import Block, plan
from chillwatch.sources.modbus.requests import Answer, Request

_BAD_ADDRESS = ("illegal_address", "illegal_value")  # devices use the two alike
_REMERGE_SECONDS = 600.0


@dataclass(eq=False)
class Read:
    block: Block
    request: Request
    whole: "Read | None" = None  # the refused read that this one is a part of
    answer: Answer = "no_connection"  # the latest
    refused_before: bool = False  # for a bad address, and not read whole since
    merge_at: float = float("-inf")

    @classmethod
    def of(cls, unit: int, block: Block, whole: "Read | None" = None) -> "Read":
        return cls(block, Request.of(unit, block.table, block.start, block.count), whole)


class Schedule:
    def __init__(self, unit: int, blocks: list[Block]) -> None:
        self.reads = [Read.of(unit, block) for block in blocks]
        self.readings: list[Reading] = ["no_connection"] * sum(len(b.slots) for b in blocks)
        self.failures = 0  # polls in a row that went unheard
        self.retry_at = float("-inf")
        self.patient_at = float("-inf")  # from when a busy reply is worth waiting out again
        self._is_split = False

    def record(self, read: Read, answer: Answer) -> None:
        read.answer = answer
        if isinstance(answer, bytes):
            read.block.decode(answer, self.readings)
            read.refused_before = False
        else:
            read.block.fail(answer, self.readings)

    def split(self, position: int, now: float) -> bool:
        """Put single reads in the place of one that was refused for a bad address."""
        read = self.reads[position]
        if read.answer not in _BAD_ADDRESS or len(singles := plan(read.block.slots, 0, 1)) < 2:
            return False
        # One refusal may be a passing one, so the next poll tries the whole again.
        read.merge_at = now + _REMERGE_SECONDS * read.refused_before
        read.refused_before = self._is_split = True
        self.reads[position : position + 1] = [Read.of(read.request.unit, b, read) for b in singles]
        return True

    def remerge(self, now: float) -> None:
        """Undo each split that has had its time, or that brought no data."""
        if self._is_split:
            helped = {read.whole for read in self.reads if isinstance(read.answer, bytes)}
            kept = {whole for whole in helped if whole and now < whole.merge_at}
            merged = (read if read.whole in kept else read.whole or read for read in self.reads)
            self.reads, self._is_split = list(dict.fromkeys(merged)), bool(kept)
