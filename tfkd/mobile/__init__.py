"""From a float network to the INT8 file."""
