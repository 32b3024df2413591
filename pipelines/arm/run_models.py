"""Runs on the emulated Arm: run_models.py FOLDER MODEL... reads FOLDER/input-N.npy and writes FOLDER/output-N.npy."""

import os
import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter


def run_model(path: str, batches: np.ndarray) -> np.ndarray:
    interpreter = Interpreter(path, num_threads=1)
    interpreter.allocate_tensors()
    outputs = []
    for batch in batches:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], batch)
        os.getppid()  # the plugin prints its count at each of these
        interpreter.invoke()
        os.getppid()
        outputs.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
    return np.stack(outputs)


if __name__ == "__main__":
    folder, *models = sys.argv[1:]
    for number, model in enumerate(models):
        np.save(f"{folder}/output-{number}.npy", run_model(model, np.load(f"{folder}/input-{number}.npy")))
