"""BACnet/IP, read-only. All that imports `wire` needs the `bacnet` extra."""
