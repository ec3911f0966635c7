"""From rows of readings to the features of steady running."""
