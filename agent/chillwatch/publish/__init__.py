"""The way to the broker. The only importer of paho-mqtt in the gateway."""
