"""What can be said of a chiller without a baseline."""
