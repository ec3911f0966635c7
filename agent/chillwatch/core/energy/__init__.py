"""What a chiller uses, and how much of that it should not have needed."""
