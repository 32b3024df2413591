# The assistant-ensemble method as published: one teacher, six assistants of its family, two of other families, and
# the rule that the member farthest from the teacher weighs most.
#
#   python -m tfkd.train --config assistants_published --dataset path/to/ms1mv2
#
# The source gives no result, network sizes or schedule: those below are the usual ones for MS1MV2. All ten networks
# are trained from random weights, which takes GPUs for weeks. It has not been run at this size here.

method: assistants

data:
  path: ms1mv2
  views: 2

teacher: iresnet100
homogeneous:
  - iresnet100_x0.75
  - iresnet50
  - iresnet50_x0.75
  - iresnet34
  - iresnet34_x0.75
  - iresnet18
heterogeneous:
  - resnet50
  - mobilenet_v3_large
student: mobilefacenet

distill:
  fusion: distance
  weights: searched
  mode: frozen

pretraining:
  <<: &schedule
    optimizer: sgd
    learning_rate: 0.1
    weight_decay: 0.005  # with momentum 0.9, this acts as an L2 term of 0.0005
    batch_size: 512
    epochs: 20
  min_accuracy: 0.9

training:
  <<: *schedule
  learning_rate: 0.01

quantization: {steps: 5000, batch_size: 256}
