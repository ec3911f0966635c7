"""Recognise signals in the names that building systems and chiller panels give their points."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from chillwatch.core.machine.signals import SIGNALS, in_circuit, signal_named
from chillwatch.unit_names import split_unit

# What each word says. Supply and return are as the chiller plant sees them: chilled water is
# supplied by the chiller, and condenser water is supplied to it.
_VOCABULARY = {
    "evap water": "chw chilled chwtr lcw",
    "cond water": "cdw cw cnw cndw cdwtr condwtr",
    "evap": "evap evaporator evp cooler",
    "cond": "cond condenser cnd",
    "water": "water wtr fluid",
    "in": "entering ent enter inlet in entg",
    "out": "leaving lvg leave outlet out",
    "supply": "supply sup",
    "return": "return ret rtn",
    "temp": "temp temperature tmp t",
    "sat": "sat saturation saturated refrigerant refrig ref rfgt",
    "pressure": "pressure press pres prs",
    "flow": "flow flowrate flw gpm",
    "power": "power kw kilowatts pwr",
    "current": "current amps amperage rla fla",
    "discharge": "discharge disch dis",
    "suction": "suction suct suc",
    "oil": "oil",
    "sump": "sump tank",
    "feed": "feed",
    "liquid": "liquid liq",
    "subcooling": "subcooling subcool",
    "running": "running run status",
    # Beside "run", these say that it may, should or cannot run, and not that it does.
    "held": "inhibit inhibited inh lockout disable disabled enable enabled enb permissive permit "
    "request req command cmd hold standby ready pending",
    "record": "fail failed failure fault time timer count",
    "outdoor": "outdoor outside ambient amb oa",
    "outdoor temp": "oat odt oadb",
    "setpoint": "setpoint set sp stpt setpt spt",
    "compressor": "compressor comp compr com",
    "load": "load loading capacity",
    "speed": "speed spd vfd vsd",
    "fan": "fan fans",
    "cond pressure": "hp",
    "evap pressure": "lp",
    "evap sat temp": "sst",
    "cond sat temp": "sct sdt",
    "evap flow": "fevap fchw fwe chwf vevap",
    "cond flow": "fcond fcw fcdw fwc cwf cdwf vcond",
    "water in temp": "ewt",
    "water out temp": "lwt",
    "evap water supply temp": "chwst chws",
    "evap water return temp": "chwrt chwr",
    "cond water supply temp": "cdwst cwst cdws cws",
    "cond water return temp": "cdwrt cwrt cdwr cwr",
    "evap water out temp": "lchwt lchw teo tchws elwt",
    "evap water in temp": "echwt echw tei tchwr eewt",
    "cond water out temp": "lcdwt lcdw tco lcwt clwt",
    "cond water in temp": "ecdwt ecdw tci ecwt cewt",
    "other": "limit approach delta diff differential dp sh superheat pump tower valve alarm ton "
    "tons kwh factor balance min max per wet wb humidity rh enthalpy dew hours switch",
}
_MEANINGS = {
    word: set(said.split()) for said, words in _VOCABULARY.items() for word in words.split()
}
# The first signal whose words are all in a name is taken.
_NEEDS = {
    "outdoor_air_temp": "outdoor",
    "chilled_water_flow": "evap flow",
    "condenser_water_flow": "cond flow",
    "subcooling": "subcooling",
    "evaporator_pressure": "evap pressure",
    "condenser_pressure": "cond pressure",
    "evaporator_saturation_temp": "evap sat",
    "condenser_saturation_temp": "cond sat",
    "chilled_water_entering_temp": "evap in",
    "chilled_water_leaving_temp": "evap out",
    "condenser_water_entering_temp": "cond in",
    "condenser_water_leaving_temp": "cond out",
    "oil_sump_temp": "oil sump temp",
    "oil_feed_temp": "oil feed temp",
    "discharge_temp": "discharge temp",
    "suction_temp": "suction temp",
    "liquid_line_temp": "liquid temp",
    "power": "power",
    "motor_current": "current",
    "compressor_speed": "compressor speed",
    "compressor_load": "compressor load",
    "running": "running",
}
_CIRCUIT = re.compile(
    r"\b(?:circuit|circ?|ckt|system|sys|compressor|compr?|com)"
    r"(?: ?(?P<number>\d\d?)| (?P<letter>[a-dxy]))\b|^(?P<lead>[ab]) (?=\w)"
)


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """Return a name without its letter case, spacing and other accidents of typing."""
    return re.sub(r"[\s_\ufeff#-]", "", unicodedata.normalize("NFKC", name).casefold())


# Whole names: chillwatch's own, and the ASHRAE RP-1043 ones that are not made of words.
_WHOLE_NAMES = {fold(name): name for name in SIGNALS} | {
    **dict.fromkeys(("wetbulb", "wetbulbtemperature", "oawb", "wbt", "twb"), "wet_bulb_temp"),
    "twei": "chilled_water_entering_temp",
    "tweo": "chilled_water_leaving_temp",
    "twci": "condenser_water_entering_temp",
    "twco": "condenser_water_leaving_temp",
    "tre": "evaporator_saturation_temp",
    "trc": "condenser_saturation_temp",
    "trcsub": "subcooling",
    "trdis": "discharge_temp",
    "tosump": "oil_sump_temp",
    "tofeed": "oil_feed_temp",
}


def guess_signal(point: str) -> str | None:
    """The signal that a point's name suggests: CIRCUIT.SIGNAL where it names a circuit too."""
    name = split_unit(point)[0]
    if known := _WHOLE_NAMES.get(fold(name)):
        return known
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=\d)(?=[A-Za-z])", " ", point[:200])
    text = " ".join(re.findall(r"[a-z0-9]+", spaced.lower()))
    circuit = _CIRCUIT.search(text)
    signal = _signal_in(re.findall("[a-z]+", text), of_circuit=bool(circuit))
    if not signal or not circuit or "_water_" in signal or signal == "outdoor_air_temp":
        return signal
    return in_circuit((circuit["number"] or circuit["letter"] or circuit["lead"]).upper(), signal)


def state_means(text: str) -> Literal["running", "stopped", "unknown"]:
    """What one state of a multi-state object says of the compressor."""
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text[:200]).lower())
    if {"comm", "comms", "communication", "offline", "unknown", "invalid"} & set(words):
        return "unknown"
    is_held = any("held" in _MEANINGS.get(word, ()) for word in words)
    return "running" if words[:1] in (["run"], ["running"], ["on"]) and not is_held else "stopped"


def match_points(points: Iterable[str]) -> dict[str, list[str]]:
    """Return the points that could be each signal, in the order of the table of signals.

    A signal is a circuit's only where the names show several circuits.
    """
    guesses = {point: signal for point in points if (signal := guess_signal(point))}
    has_circuits = len({signal.rpartition(".")[0] for signal in guesses.values()} - {""}) > 1
    found = defaultdict(list)
    for point, signal in guesses.items():
        found[signal if has_circuits else signal_named(signal).name].append(point)
    order = list(SIGNALS)
    return {
        signal: [point for point in found[signal] if fold(point) in _WHOLE_NAMES] or found[signal]
        for signal in sorted(
            found, key=lambda name: (name.rpartition(".")[0], order.index(signal_named(name).name))
        )
    }


def _signal_in(words: list[str], of_circuit: bool) -> str | None:
    said = set().union(*(_MEANINGS.get(word, ()) for word in words))
    if "other" in said or {"water", "pressure"} <= said:
        return None
    if "fan" in said:
        return "fan_speed" if "speed" in said else None
    if of_circuit:
        said.add("compressor")
    if "running" in said and (
        said - {"running", "compressor"} or not {"run", "running", "chiller"} & set(words)
    ):
        return None  # the status of something else
    if "water" in said and "cond" not in said and not {"hot", "heating"} & set(words):
        said.add("evap")  # an air-cooled chiller has no other water
    for word, side in (("suction", "evap"), ("discharge", "cond")):
        if word in said and said & {"pressure", "sat"} and "oil" not in said:
            said.add(side)
    for word, of_evaporator, of_condenser in (("supply", "out", "in"), ("return", "in", "out")):
        if word in said:
            said.add(of_evaporator if "evap" in said else of_condenser)
    if "setpoint" in said:
        is_chilled = not said & {"cond", "in", "pressure", "flow", "power", "current", "oil", "sat"}
        return "chilled_water_setpoint" if is_chilled and "evap" in said else None
    return next((name for name, needs in _NEEDS.items() if set(needs.split()) <= said), None)
