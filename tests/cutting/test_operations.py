import numpy as np

from tfkd.backend import tf
from tfkd.models.operations import prelu


def test_prelu_and_its_gradients():
    x = tf.constant([[[[2.0, -1.0], [-3.0, -4.0]]]])
    slope = tf.constant([0.5, -2.0])
    with tf.GradientTape() as tape:
        tape.watch([x, slope])
        y = prelu(x, slope)
    for_x, for_slope = tape.gradient(y, [x, slope], tf.constant([[[[1.0, 10.0], [100.0, 1000.0]]]]))
    np.testing.assert_allclose(y[0, 0], [[2, 2], [-1.5, 8]])
    np.testing.assert_allclose(for_x[0, 0], [[1, -20], [50, -2000]])
    np.testing.assert_allclose(for_slope, [-300, -4010])
