"""Home Assistant's device discovery: what to announce. Every entity is read-only.

A template that renders `None` makes its entity unknown.
"""

from collections.abc import Mapping
from typing import Any, get_args

from chillwatch import __version__
from chillwatch.core.machine.description import Machine
from chillwatch.core.machine.signals import Quantity, signal_named
from chillwatch.core.records import FAULTS, Status

Entity = dict[str, Any]
Device = dict[str, Any]

# A sample from a backlog must not be shown as the present. Generous, as two clocks are compared.
FRESH_SECONDS = 600

# Device class, unit, and the factor from the stored unit. Subcooling has no class, or it would be
# given the 32 offset in degF. Not every release with device discovery takes L/s.
_MEASURES: dict[Quantity, tuple[str | None, str, float]] = {
    "temperature": ("temperature", "°C", 1),
    "difference": (None, "K", 1),
    "power": ("power", "kW", 1),
    "current": ("current", "A", 1),
    "flow": ("volume_flow_rate", "m³/h", 3.6),
    "pressure": ("pressure", "kPa", 1),
    "share": (None, "%", 1),
}


def _entity(platform: str, name: str, expression: str, **options: Any) -> Entity:
    entity = {"platform": platform, "name": name, "value_template": f"{{{{ {expression} }}}}"}
    return entity | {key: value for key, value in options.items() if value is not None}


def _measure(name: str, expression: str, unit: str | None, **options: Any) -> Entity:
    return _entity(
        "sensor", name, expression, unit_of_measurement=unit, state_class="measurement", **options
    )


def _counter(name: str, expression: str) -> Entity:
    """Home Assistant takes a fall for a new start, and not for energy given back."""
    kind = {"device_class": "energy", "state_class": "total_increasing"}
    return _entity("sensor", name, expression, unit_of_measurement="kWh", **kind)


def _flag(name: str, on: str, known: str = "true", **options: Any) -> Entity:
    expression = f"'ON' if {on} else 'OFF' if {known} else None"
    return _entity("binary_sensor", name, expression, **{"device_class": "problem"} | options)


def _percent(name: str, key: str, **options: Any) -> Entity:
    value = f"value_json.{key}"
    return _measure(name, f"None if {value} is none else ({value} * 100) | round", "%", **options)


def _signal(name: str, unit: str | None, topic: str, fresh_seconds: int) -> Entity:
    signal = signal_named(name)
    label, value = signal.label[0].upper() + signal.label[1:], f"value_json['values'].get('{name}')"
    usable = (
        f"{value} is number and now().timestamp() - as_timestamp(value_json.time) < {fresh_seconds}"
    )
    options = {"state_topic": topic, "expire_after": fresh_seconds}
    if signal.quantity == "state":
        return _flag(label, f"{usable} and {value}", usable, device_class="running", **options)
    quantity = "share" if unit == "percent" else signal.quantity
    kind, shown, factor = _MEASURES.get(quantity, (None, unit, 1))
    expression = f"({value} * {factor}) | round(2) if {usable} else None"
    return _measure(label, expression, shown, device_class=kind, **options)


def _diagnosis(topic: str) -> dict[str, Entity]:
    def alarms(kind: str) -> str:
        return f"(value_json.alarms | selectattr('kind', 'eq', '{kind}') | list)"

    # Not assessed is never healthy: without an all-clear these are unknown, not off.
    healthy = "value_json.status == 'healthy'"
    faults = alarms("fault")
    return {
        "status": _entity(
            "sensor", "Status", "value_json.status", device_class="enum", options=get_args(Status)
        ),
        "fault_alarm": _flag("Fault alarm", faults, healthy),
        "uncertainty_alarm": _flag(
            "Uncertainty alarm", alarms("uncertainty"), "value_json.uncertainty is not none"
        ),
        "data_alarm": _flag("Data alarm", alarms("data")),
        "fault": _entity(
            "sensor",
            "Fault",
            f"{faults}[-1].fault if {faults} else 'no_fault' if {healthy} else None",
            device_class="enum",
            options=("no_fault", *FAULTS),
        ),
        "severity": _measure(
            "Severity", "value_json.severity.mean if value_json.severity else None", None
        ),
        "uncertainty": _percent("Uncertainty", "uncertainty"),
        "learning": _percent("Baseline learning", "learning", entity_category="diagnostic"),
        "last_alarm": _entity(
            "sensor",
            "Last alarm event",
            "(value_json.state ~ ': ' ~ value_json.message)[:255]",  # the most that a state holds
            state_topic=f"{topic}/alarm",
            json_attributes_topic=f"{topic}/alarm",
            # Home Assistant drops an attribute that is named `state`.
            json_attributes_template="{{ dict(value_json, alarm_state=value_json.state)|tojson }}",
        ),
    }


def _circuits(machine: Machine) -> dict[str, Entity]:
    return {
        f"{circuit}.status": _entity(
            "sensor",
            f"Circuit {circuit} status",
            f"value_json.circuits.get('{circuit}', value_json.status)",
            device_class="enum",
            options=get_args(Status),
        )
        for circuit in machine.circuits
    }


def _energy(machine: Machine, currency: str | None) -> dict[str, Entity]:
    def of(key: str) -> str:
        return f"value_json.energy.{key} if value_json.energy else None"

    measures = {name.rpartition(".")[2] for name in machine.signals}
    entities = {}
    if measures & {"power", "motor_current"}:
        entities["excess_power"] = _measure("Excess power", of("excess_percent"), "%")
    if "power" not in measures:
        return entities
    entities |= {
        "expected_power": _measure("Expected power", of("expected_kw"), "kW", device_class="power"),
        "energy_total": _counter("Energy", of("total_kwh")),
        "energy_today": _counter("Energy today", of("today.kwh")),
        "excess_today": _measure("Excess energy today", of("today.excess_kwh"), "kWh"),
        "cop_today": _measure("COP today", of("today.cop"), None),
        "kw_per_ton_today": _measure("Efficiency today", of("today.kw_per_ton"), "kW/ton"),
    }
    if currency:
        wastes = "value_json.alarms | selectattr('waste') | map(attribute='waste.cost_a_year')"
        cost = f"{wastes} | select('number') | sum | round"
        entities["cost_a_year"] = _measure("Alarms' cost a year, projected", cost, currency)
    return entities


def _device(
    prefix: str, ids: tuple[str, ...], model: str, state_topic: str, entities: dict[str, Entity]
) -> tuple[str, Device]:
    identity = "/".join(("chillwatch", *ids))
    available = {
        "topic": f"{prefix}/{ids[0]}/status",
        "value_template": "{{ 'online' if value_json.online else 'offline' }}",
    }
    device = {"identifiers": [identity], "name": " ".join(ids), "model": model}
    if len(ids) > 1:
        device["via_device"] = f"chillwatch/{ids[0]}"
    # Neither a discovery topic nor an entity's key may hold a dot. Distinct ids stay distinct.
    name = "__".join(("chillwatch", *(each.replace("_", "_u").replace(".", "_d") for each in ids)))
    return f"homeassistant/device/{name}/config", {
        "device": device,
        "origin": {"name": "chillwatch", "sw_version": __version__},
        "availability": [available],
        "state_topic": "/".join((prefix, *ids, state_topic)),
        "components": {
            key.replace(".", "__"): entity | {"unique_id": f"{identity}/{key}"}
            for key, entity in entities.items()
        },
    }


def devices(
    gateway: str,
    chillers: Mapping[str, Machine],
    poll_interval: float,
    prefix: str = "chillwatch",
    currency: str | None = None,
) -> dict[str, Device]:
    """Discovery payloads by topic."""
    own = {
        "online": _flag(
            "Online",
            "value_json.online",
            device_class="connectivity",
            # Available whatever the status says, or it could never show "disconnected".
            availability=[
                {"topic": f"{prefix}/{gateway}/status", "value_template": "{{ 'online' }}"}
            ],
        ),
        "problem": _flag("Problem", "value_json.get('problems')", "value_json.online"),
        "backlog": _measure(
            "Backlog", "value_json.get('backlog')", None, entity_category="diagnostic"
        ),
    }
    found = [_device(prefix, (gateway,), "Gateway", "status", own)]
    fresh_seconds = max(FRESH_SECONDS, round(3 * poll_interval))
    for chiller, machine in chillers.items():
        topic, units = f"{prefix}/{gateway}/{chiller}", dict(machine.units)
        entities = _diagnosis(topic) | _circuits(machine) | _energy(machine, currency)
        for name in machine.signals:
            entities[name] = _signal(name, units.get(name), f"{topic}/sample", fresh_seconds)
        where, device = _device(prefix, (gateway, chiller), "Chiller", "assessment", entities)
        device["device"]["name"] = machine.name or device["device"]["name"]
        found.append((where, device))
    return dict(found)
