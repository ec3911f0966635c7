"""Readings that another system publishes to the broker."""
