"""The plant's page: a process of its own, which only reads."""
