"""Add the folder for a new format: python -m tests.formats.snapshot NUMBER"""

import shutil
import sys
import tempfile
from pathlib import Path

import msgspec

from chillwatch.core.alarms.actions import Acknowledge, Note
from chillwatch.shipped import default_bundle
from chillwatch.store import reader
from chillwatch.store.requests import Request, submit
from chillwatch.store.schema import visit
from tests.formats.test_stored_formats import CHILLERS, STORED_POLLS, poll
from tests.support.broker import free_port

target = Path(__file__).parent / sys.argv[1]
with tempfile.TemporaryDirectory() as scratch:
    folder, state = Path(scratch), Path(scratch, "state")
    (folder / "baseline.json").write_bytes(CHILLERS[1].baseline().encode())
    poll(folder, free_port(), range(STORED_POLLS - 1), 0)
    with visit(state, writing=True) as database:  # the note is this machine's path to the file
        database.executescript("UPDATE baselines SET note = 'baseline.json'; VACUUM")
    submit(state, Request("ch1", Acknowledge(reader.read_alarms(state)[-1].alarm, by="ann")))
    submit(state, Request("ch1", Note(by="ann", note="leak search ordered")))
    poll(folder, free_port(), [STORED_POLLS - 1], 0)
    events = msgspec.json.encode(reader.read_alarms(state, "ch1"))
    (folder / "events.json").write_bytes(msgspec.json.format(events) + b"\n")
    passing = ("*.toml", "*.md", "*.lock", "*-shm", "*-wal", "reserve")
    shutil.copytree(folder, target, ignore=shutil.ignore_patterns(*passing))
    shutil.copytree(default_bundle(), target / "bundle", ignore=shutil.ignore_patterns(*passing))
