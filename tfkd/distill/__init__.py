"""The Distiller, its loss terms, fusion and the weight search."""
