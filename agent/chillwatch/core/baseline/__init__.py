"""One chiller's healthy behaviour: the filter that learns it, and its stored form."""
