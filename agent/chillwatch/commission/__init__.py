"""Bringing a gateway into service: install, check, and probe with its physics."""
