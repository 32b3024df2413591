"""Distil a large face recogniser into a tiny INT8 TFLite model."""
