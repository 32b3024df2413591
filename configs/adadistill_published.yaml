# AdaDistill (arXiv 2407.01332), IResNet-50 to MobileFaceNet, with the published schedule.
#
#   python -m tfkd.train --config adadistill_published --dataset path/to/ms1mv2
#
# Published result, not reproduced here: IJB-C TAR 93.27 at FAR 1e-4, trained on MS1MV2 with four GPUs.
# The teacher is first trained from random weights. To use your own: --teacher r50.onnx --pixels rgb:-1,1

method: adadistill

data:
  path: ms1mv2
  views: 2

teacher: iresnet50
student: {model: mobilefacenet, embedding_size: 512}

distill:
  head: {kind: arcface, scale: 64, margin: 0.45}

training: &schedule
  optimizer: sgd
  learning_rate: 0.1
  batch_size: 512
  schedule: milestones
  milestones: [80000, 140000, 210000, 280000]
  warmup: 0
  clip_norm: 5
  steps: 300000  # the source lists only the milestones
  weight_decay: 0.005  # not in the source; with momentum 0.9, this acts as the usual L2 term of 0.0005

pretraining:
  <<: *schedule
  min_accuracy: 0.9

quantization: {steps: 5000, batch_size: 256}
