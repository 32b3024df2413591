"""Metrics, protocols and reports. Never imports TensorFlow."""
