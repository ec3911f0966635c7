import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chillwatch.core.machine.signals import SIGNALS
from chillwatch.sources.modbus.blocks import Block, plan, slots_of
from chillwatch.sources.modbus.points import Point

TEMPERATURES = [name for name, signal in SIGNALS.items() if signal.quantity == "temperature"]


def decode(words, before="timeout", signal="suction_temp", **keys):
    point = Point(**{"table": "holding", "address": 7, "unit": "degC"} | keys)
    readings = [before]
    Block(slots_of({signal: point})).decode(bytes.fromhex(words), readings)
    return readings[0]


@pytest.mark.parametrize(
    ("kind", "order", "words", "value"),
    [
        ("float32", "ABCD", "C2F6 E940", -123.455566),
        ("float32", "CDAB", "E940 C2F6", -123.455566),
        ("float32", "BADC", "F6C2 40E9", -123.455566),
        ("float32", "DCBA", "40E9 F6C2", -123.455566),
        ("int32", "ABCD", "F8A4 32EB", -123456789),
        ("int32", "CDAB", "32EB F8A4", -123456789),
        ("int32", "BADC", "A4F8 EB32", -123456789),
        ("int32", "DCBA", "EB32 A4F8", -123456789),
        ("uint32", "ABCD", "F8A4 32EB", 4171510507),
        ("int16", "CDAB", "FF85", -123),
        ("int16", "BADC", "85FF", -123),
        ("uint16", "ABCD", "FF85", 65413),
    ],
)
def test_fixed_vectors(kind, order, words, value):
    assert decode(words, type=kind, order=order) == value


def test_scale_and_offset_come_before_the_unit():
    assert decode("0043", scale=0.1) == 6.7
    assert decode("0205", scale=0.1, offset=-45) == 6.7
    assert decode("0032", scale=2, offset=-50, unit="degF") == 10
    assert decode("005A", scale=0.1, unit="degF", signal="subcooling") == 5


@pytest.mark.parametrize(
    ("kind", "words"),
    [(kind, words) for kind in ("int16", "uint16") for words in ("7FFF", "8000", "FFFF")]
    + [
        (kind, words)
        for kind in ("int32", "uint32", "float32")
        for words in ("7FFF FFFF", "8000 0000", "FFFF FFFF")
    ]
    + [("float32", "7F80 0000"), ("float32", "FF80 0000")],
)
@pytest.mark.parametrize("before", ["timeout", 6.7])
def test_usual_sentinels_are_no_value_by_default(kind, words, before):
    assert decode(words, before, type=kind, scale=0.1) in ("sentinel", "not_finite")


def test_a_value_that_drifts_onto_a_sentinel_inside_its_range_is_believed():
    assert decode("FFFF", before=0.1, scale=0.1) == -0.1
    assert decode("8000", before=327.65, type="uint16", scale=0.01) == 327.68
    assert decode("7FFF", before=327.65, scale=0.01) == "sentinel"
    assert decode("FFFF", before=0.1, scale=0.1, invalid=(-1,)) == "sentinel"


def test_invalid_adds_to_the_defaults_and_may_be_written_either_way():
    assert decode("D8F1", invalid=(-9999,)) == decode("D8F1", invalid=(0xD8F1,)) == "sentinel"
    assert decode("8000", invalid=(-9999,)) == "sentinel"
    assert decode("FFFF", default_invalid=False) == -1
    assert decode("C2C7 CCCD", type="float32", invalid=(-99.9,)) == "sentinel"
    assert decode("0000 0000", type="float32", invalid=(0,)) == "sentinel"
    assert decode("7F7F FFFF", type="float32", invalid=(0x7F7FFFFF,)) == "sentinel"
    assert decode("8000 0000", type="float32", signal="power", unit="kW") == 0


@pytest.mark.parametrize(("words", "reading"), [("FFFF", 1), ("FF00", 1), ("7FFF", "sentinel")])
def test_a_bool_with_every_bit_set_is_true(words, reading):
    assert decode(words, signal="running", unit=None, type="bool") == reading


@given(st.integers(0, 0xFFFF), st.integers(0, 15))
def test_a_bit_in_a_register(word, bit):
    assert decode(f"{word:04X}", signal="running", unit=None, bit=bit) == word >> bit & 1


@given(st.lists(st.booleans(), min_size=len(TEMPERATURES), max_size=len(TEMPERATURES)))
def test_coils_are_packed_low_bit_first(bits):
    points = {
        name: Point(table="coil", address=5 + n, unit="degC") for n, name in enumerate(TEMPERATURES)
    }
    (block,) = plan(slots_of(points), 0, 125)
    readings = ["timeout"] * len(bits)
    block.decode(sum(bit << n for n, bit in enumerate(bits)).to_bytes(2, "little"), readings)
    assert readings == bits


maps = st.dictionaries(
    st.sampled_from(TEMPERATURES),
    st.builds(
        Point,
        table=st.sampled_from(["holding", "input"]),
        address=st.integers(0, 24) | st.integers(0, 300),
        type=st.sampled_from(["int16", "uint16", "int32", "uint32", "float32"]),
        order=st.sampled_from(["ABCD", "CDAB", "BADC", "DCBA"]),
        unit=st.just("degC"),
        default_invalid=st.just(False),
        invalid=st.just(()),
    ),
    min_size=1,
)


@given(maps, st.integers(0, 125), st.integers(1, 125))
def test_a_plan_reads_each_point_once_within_its_limits(points, max_gap, max_registers):
    blocks = plan(slots_of(points), max_gap, max_registers)
    assert sorted(slot.signal for block in blocks for slot in block.slots) == sorted(points)
    for block in blocks:
        assert block.count <= max(max_registers, 2)
        cells = ["."] * block.count
        for slot in block.slots:
            assert slot.table == block.table
            for address in range(slot.start, slot.end):
                cells[address - block.start] = "x"
        assert cells[0] == cells[-1] == "x"
        assert "." * (max_gap + 1) not in "".join(cells)


@given(maps, st.integers(0, 125), st.randoms(use_true_random=True))
def test_merged_reads_decode_as_a_plain_reading_of_each_point(points, max_gap, random):
    memory = {table: random.randbytes(604) for table in ("holding", "input")}
    readings = ["timeout"] * len(points)
    for block in plan(slots_of(points), max_gap, 125):
        block.decode(memory[block.table][2 * block.start :][: 2 * block.count], readings)
    for point, reading in zip(points.values(), readings, strict=True):
        start = 2 * point.address
        words = [memory[point.table][start + 2 * n :][:2] for n in range(point.width)]
        words = words[::-1] if point.order in ("CDAB", "DCBA") else words
        endian = "<" if point.order in ("BADC", "DCBA") else ">"
        data = b"".join(struct.pack(">H", *struct.unpack(endian + "H", word)) for word in words)
        (value,) = struct.unpack(">" + point.code, data)
        finite = abs(value) < float("inf")
        assert reading == (pytest.approx(value, abs=1e-6) if finite else "not_finite")


def test_floats_numbered_one_apart_are_read_one_at_a_time():
    points = {
        name: Point(table="input", address=address, type="float32", unit="degC")
        for name, address in zip(TEMPERATURES, (0x3B, 0x3C, 0x3E), strict=False)
    }
    reads = [(block.start, block.count) for block in plan(slots_of(points), 0, 125)]
    assert reads == [(0x3B, 2), (0x3C, 2), (0x3E, 2)]
