"""Open what an earlier release stored. Nothing else in the core knows an old format."""
