# A tour of every stage on 400 small grey photos. The result is not a model to ship.
#
#   python -m tfkd.train --config quickstart
#
# The faces are the ORL database of AT&T Laboratories Cambridge.

method: assistants
budget_minutes: 4.5

data:
  path: orl
  held_out_people: 10
  held_out_images: 30
  views: 8

teacher: {model: iresnet18_x0.125, embedding_size: 128}
homogeneous:
  - cut: {width: 0.75}
  - cut: {width: 0.5}
heterogeneous:
  - mobilenet_v3_small_x0.125
  - mobilenet_v3_small_x0.25
student:
  cut: {width: 0.25}

distill:
  head: {kind: cosface, scale: 16, margin: 0.3}

pretraining: {steps: 300, batch_size: 16, min_accuracy: 0.1, budget_share: 0.45}
cutting: {faces: 96}
assistant_tuning: {steps: 30, batch_size: 16, learning_rate: 0.002}
training: {steps: 300, batch_size: 16}
quantization: {steps: 30, batch_size: 16, calibration_faces: 96, budget_share: 0.1}
