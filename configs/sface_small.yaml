# You have only face photos. The teacher is OpenCV's SFace, and the student is pruned from it.
#
#   python -m tfkd.train --config sface_small --dataset FACES
#
# It takes an hour. EdgeFace, if its licence suits you, is a far better source: see docs/benchmarks.md.

method: feature_similarity
budget_minutes: 60

data:
  path: faces
  held_out_images: 0
  views: 3

teacher: sface
student:
  cut: {speedup: 6.2, over: int8, leaky: true}  # as fast as facelib's INT8 MobileNet

training: {batch_size: 32, learning_rate: 0.005, warmup: 0.02, clip_norm: 0}
quantization: {batch_size: 32, budget_share: 0.03, learning_rate: 0.0001, clip_norm: 0}
