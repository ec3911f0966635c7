"""Read chillers over Modbus. Nothing here can build a request that writes."""
