"""SOAP (Vyas et al., arXiv 2409.11321): Adam in the eigenbasis of each kernel's gradient covariances.

A small network's kernels are small matrices, so the rotation costs little beside the step itself.
"""

from typing import Any

from tfkd.backend import keras, tf

LARGEST_ROTATED_SIDE = 1024


class Soap(keras.optimizers.Optimizer):
    """Vectors and depthwise kernels, whose channels do not mix, get plain Adam."""

    def __init__(
        self,
        learning_rate: Any = 0.005,
        beta_1: float = 0.95,
        beta_2: float = 0.99,
        refresh_steps: int = 20,
        name: str = "Soap",
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **{"jit_compile": False, **kwargs})
        self._learning_rate = self._build_learning_rate(learning_rate)
        self.beta_1, self.beta_2, self.refresh_steps = beta_1, beta_2, refresh_steps

    def build(self, var_list: list[tf.Variable]) -> None:
        super().build(var_list)
        if getattr(self, "_built", False):
            return
        self._built = True
        self._momenta = [self.add_variable_from_reference(variable, "momentum") for variable in var_list]
        self._velocities = [self.add_variable_from_reference(variable, "velocity") for variable in var_list]
        self._sides = [
            [
                [axis, self.add_variable((size, size)), self.add_variable((size, size), initializer="identity")]
                for axis, size in enumerate(_matrix_shape(variable))
                if size <= LARGEST_ROTATED_SIDE
            ]
            for variable in var_list
        ]

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable) -> None:
        index = self._index_dict[self._var_key(variable)]
        momentum, velocity, sides = self._momenta[index], self._velocities[index], self._sides[index]
        gradient = tf.convert_to_tensor(gradient)
        step = tf.cast(self.iterations + 1, variable.dtype)
        rate = self.learning_rate * tf.sqrt(1 - self.beta_2**step) / (1 - self.beta_1**step)
        if not sides:
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle, m=momentum.handle, v=velocity.handle, beta1_power=0.0, beta2_power=0.0,
                lr=rate, beta1=self.beta_1, beta2=self.beta_2, epsilon=1e-12, grad=gradient,
            )  # fmt: skip
            return
        matrix = tf.reshape(gradient, _matrix_shape(variable))
        for axis, covariance, _ in sides:
            outer = tf.matmul(matrix, matrix, transpose_a=axis == 1, transpose_b=axis == 0)
            covariance.assign(self.beta_2 * covariance + outer)

        def rotate(values: tf.Tensor, back: bool = False) -> tf.Tensor:
            values = tf.reshape(values, matrix.shape)
            for axis, _, basis in sides:
                values = tf.matmul(values, basis, transpose_b=back) if axis else tf.matmul(basis, values, not back)
            return tf.reshape(values, variable.shape)

        def refresh() -> None:
            """Moves to the present eigenvectors. The momentum is carried over, and the velocity by its diagonal."""
            first, second = rotate(momentum, back=True), tf.reshape(velocity, matrix.shape)
            for axis, covariance, basis in sides:
                fresh = tf.linalg.eigh(covariance / (tf.linalg.trace(covariance) + 1e-30))[1]
                overlap = tf.matmul(basis, fresh, transpose_a=True) ** 2
                second = second @ overlap if axis else tf.matmul(overlap, second, transpose_a=True)
                basis.assign(fresh)
            momentum.assign(rotate(first))
            velocity.assign(tf.reshape(second, variable.shape))

        tf.cond(self.iterations % self.refresh_steps == 0, refresh, lambda: None)
        rotated = rotate(gradient)
        momentum.assign_add((1 - self.beta_1) * (rotated - momentum))
        velocity.assign_add((1 - self.beta_2) * (rotated**2 - velocity))
        variable.assign_sub(rate * rotate(momentum * tf.math.rsqrt(velocity + 1e-24), back=True))

    def get_config(self) -> dict[str, Any]:
        own = {"beta_1": self.beta_1, "beta_2": self.beta_2, "refresh_steps": self.refresh_steps}
        return {**super().get_config(), **own, "learning_rate": self._serialize_hyperparameter(self._learning_rate)}


def _matrix_shape(variable: tf.Variable) -> tuple[int, ...]:
    """Inputs by outputs, or empty for a variable that is not a matrix."""
    if variable.shape.rank not in (2, 4):
        return ()
    return variable.shape.num_elements() // variable.shape[-1], variable.shape[-1]
