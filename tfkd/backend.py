"""The one place that imports TensorFlow and Keras.

tensorflow-model-optimization accepts only tf-keras models, so `keras` here is always `tf_keras`, whatever the user's
own `import keras` gives.
"""

import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
if platform.machine().lower() in ("x86_64", "amd64"):
    # TensorFlow leaves oneDNN off on AMD processors, where it trains faster too.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


@contextmanager
def native_logs_silenced() -> Iterator[None]:
    """Drops what native code writes to standard error whatever the log level."""
    sys.stderr.flush()
    saved = os.dup(2)
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


with native_logs_silenced():
    import tensorflow as tf
    import tf_keras as keras

    tf.config.list_physical_devices()  # the first look for GPUs logs its failures

tf.get_logger().setLevel("ERROR")

__all__ = ["keras", "native_logs_silenced", "tf"]
