"""What an operator does to a watched chiller: its baselines and its service log."""
