# A tour of every stage on 400 small grey photos. The result is not a model to ship.
#
#   python -m tfkd.train --config quickstart
#
# The faces are the ORL database of AT&T Laboratories Cambridge.

method: assistants
budget_minutes: 4

data:
  path: orl
  held_out_people: 10
  held_out_images: 60
  views: 16

teacher: mobilenet_v1_x0.25
homogeneous:
  - cut: {width: 0.85}
  - cut: {width: 0.7}
heterogeneous:
  - mobilefacenet_x0.125
  - iresnet18_x0.125
student:
  cut: {width: 0.5}

distill:
  head: {kind: cosface, scale: 16, margin: 0.3}

pretraining: {steps: 300, batch_size: 32, min_accuracy: 0.3}
cutting: {faces: 128}
assistant_tuning: {steps: 40, batch_size: 32}
training: {steps: 300, batch_size: 32}
quantization: {steps: 40, batch_size: 32, calibration_faces: 128, budget_share: 0.1}
