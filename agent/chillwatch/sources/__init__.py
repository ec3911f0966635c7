"""Where readings come from. Each source gives a chiller's named readings with their ages."""
