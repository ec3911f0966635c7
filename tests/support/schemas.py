"""The payloads' JSON Schemas, made from the structs.

After changing a struct, `python -m tests.support.schemas` rewrites docs/schemas/.
"""

import json
from functools import cache
from pathlib import Path

import msgspec
from jsonschema import Draft202012Validator

from chillwatch.core.machine.signals import SIGNALS
from chillwatch.core.records import VERDICTS, AlarmEvent, Assessment, Entry
from chillwatch.store.records import GatewayStatus, LoggedSample

FOLDER = Path(__file__).parents[2] / "docs" / "schemas"
STRUCTS = {
    "alarm": AlarmEvent,
    "assessment": Assessment,
    "log": Entry,
    "sample": LoggedSample,
    "status": GatewayStatus,
}

_TIME = {"format": "date-time", "pattern": r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{3})?Z$"}
_NULL, _FILLED = {"type": "null"}, {"minLength": 1}
_SHARE, _POINTS = {"minimum": 0, "maximum": 1}, {"minimum": 0, "maximum": 100}
# What a key's Python type does not say.
_LIMITS = {
    "schema": {"const": 1},
    **dict.fromkeys(["time", "since", "shelved_until"], _TIME),
    **dict.fromkeys(["probability", "std", "uncertainty", "learning"], _SHARE),
    **dict.fromkeys(["mean", "low", "high"], _POINTS),
    **dict.fromkeys(["id", "alarm", "chiller", "message"], _FILLED),
    "seq": {"minimum": 1},
    "backlog": {"minimum": 0},
    "values": {"properties": {name: {"description": each.unit} for name, each in SIGNALS.items()}},
    "quality": {"additionalProperties": {"type": "string", "pattern": "^[a-z0-9_]+$"}},
}


def _where(key, condition, then, otherwise=None):
    rule = {"if": {"properties": {key: condition}, "required": [key]}, "then": then}
    return rule | ({"else": otherwise} if otherwise else {})


def _status_forms(schema):
    counters = schema["$defs"]["Counters"]
    whole = {
        "title": "The whole status",
        "required": schema["required"],
        "properties": {"counters": {"required": counters.pop("required")}},
    }
    brief = {
        "title": "Cut short for a broker that finds the whole status too large",
        "required": ["model", "counters", "problems"],
        "properties": {"counters": {"required": ["set_aside"]}},
    }
    will = {"title": "The last will", "properties": {"online": {"const": False}}}
    forms = _where("time", {}, whole, _where("backlog", {}, brief, will))
    return {"required": ["schema", "online", "version"]} | forms


def _rules(name, schema):
    if name == "status":
        return _status_forms(schema)
    if name == "alarm":
        named = {"properties": {"fault": {"type": "string"}, "severity": {"type": "object"}}}
        unnamed = {"properties": {"fault": _NULL, "severity": _NULL}}
        return _where("kind", {"const": "fault"}, named, unnamed)
    if name == "assessment":
        silent = {"candidates": {"maxItems": 0}, "uncertainty": _NULL, "severity": _NULL}
        return _where("status", {"not": {"enum": list(VERDICTS)}}, {"properties": silent})
    return {}


def build(name):
    parts = msgspec.json.schema(STRUCTS[name])["$defs"]
    for part in parts.values():
        part.pop("description", None)  # a docstring, written for the code's readers
        part["required"] = list(part["properties"])  # a default is sent too
        for key, value in part["properties"].items():
            value.pop("default", None)
            value |= _LIMITS.get(key, {})
    schema = {"$schema": Draft202012Validator.META_SCHEMA["$id"]}
    schema |= parts.pop(STRUCTS[name].__name__) | {"title": f"chillwatch {name}"}
    schema |= {"$defs": parts} if parts else {}
    return schema | _rules(name, schema)


@cache
def validator(name):
    """From the file that users get."""
    return Draft202012Validator(json.loads((FOLDER / f"{name}.json").read_text()))


def check(topic, payload):
    checker = validator(topic.rpartition("/")[2])
    checker.validate(payload)
    # Users must allow for new keys, but we may send none that the schema does not describe.
    assert payload.keys() <= checker.schema["properties"].keys()


if __name__ == "__main__":
    for name in STRUCTS:
        (FOLDER / f"{name}.json").write_text(json.dumps(build(name), indent=2) + "\n")
