"""Alarms from first notice to repair, and what operators do about them."""
