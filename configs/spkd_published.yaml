# ArcFace + KL + SPKD, IResNet-100 to MobileNetV3-small.
#
#   python -m tfkd.train --config spkd_published --dataset path/to/ms1mv2 --temp 4 --w_spkd 0.1
#
# Published result, not reproduced here: LFW 99.02, against 98.17 with no teacher and the teacher's 99.83.
# The teacher is first trained from random weights. To use your own: --teacher r100.onnx --pixels rgb:-1,1
# The source gives no optimiser or length, so those are the usual ones for MS1MV2.

method: spkd

data:
  path: ms1mv2
  views: 2

teacher: iresnet100
student: {model: mobilenet_v3_small, embedding_size: 512, layer_norm: true}

distill:
  temperature: 4
  terms:  # ArcFace alone for 3 of the 30 epochs; KL then rises over 3 more
    kl: {weight: 0.5, start: 0.1, ramp: 0.1}
    spkd: {weight: 0.1, start: 0.1}

training: &schedule
  optimizer: sgd
  learning_rate: 0.1
  weight_decay: 0.005  # with momentum 0.9, this acts as an L2 term of 0.0005
  batch_size: 512
  epochs: 30

pretraining:
  <<: *schedule
  min_accuracy: 0.9

quantization: {mode: ranges, steps: 2000, batch_size: 256}
