"""Small trend logs and their column maps, written on the fly."""

from datetime import UTC, datetime

import numpy as np
import openpyxl

from chillwatch_tools.logs import load_column_map, read_log

SIGNALS = """
chilled_water_leaving_temp = { column = "CHWST", unit = "degC" }
power = { column = "Power", unit = "kW" }
"""


def column_map(folder, time="", top="", signals=SIGNALS):
    path = folder / "columns.toml"
    path.write_text(f'{top}\n[time]\ncolumn = "Time"\n{time}\n[signals]\n{signals}', "utf-8")
    return load_column_map(path)


def read_text(folder, text, **settings):
    path = folder / "log.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_log(path, column_map(folder, **settings))


def read_stamps(folder, stamps, time=""):
    """Read a log with these stamps, whose rows hold their own index as the power."""
    rows = "".join(f'"{stamp}",6.5,{index}\n' for index, stamp in enumerate(stamps))
    return read_text(folder, f"Time,CHWST,Power\n{rows}", time=time)


def save_workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def times_of(log):
    return log.arrays()[0].tolist()


def rows_of(log):
    """As the monitor is given them."""
    tables = (np.column_stack([block.wall, block.values]).tolist() for block in log.blocks())
    return [tuple(v if v == v else "missing" for v in row) for table in tables for row in table]


def assert_same(log, other):
    for ours, theirs in zip(log.arrays(), other.arrays(), strict=True):
        np.testing.assert_array_equal(ours, theirs)
