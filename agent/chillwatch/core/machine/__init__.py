"""What a chiller is: its signals, its refrigerant and its circuits."""
