"""Wording, units, statuses, history and verdicts: once, for the terminal, report and web."""
