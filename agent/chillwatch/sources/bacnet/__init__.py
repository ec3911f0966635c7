"""BACnet/IP, read-only. Only `settings` can be imported without the `bacnet` extra."""
