"""Alarms that reach people: a subscriber of its own, beside the daemon."""
