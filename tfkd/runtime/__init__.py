"""Photos to names. Never imports TensorFlow."""
