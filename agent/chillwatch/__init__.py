"""The chillwatch gateway: Modbus in, named chiller faults over MQTT out."""

__version__ = "0.5.0"
