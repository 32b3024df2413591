# You have a model, and want it faster. The student is pruned from it, and learns its embeddings.
#
#   tfkd train --teacher MODEL --dataset FACES --speedup 3
#
# It takes up to an hour. docs/benchmarks.md has results.

method: feature_similarity
budget_minutes: 60

data:
  path: faces
  held_out_images: 0
  views: auto
  spoilt: 0.25

teacher: mobilefacenet.tflite
student:
  cut: {speedup: 2.05}  # a little over, since the cost is estimated

# Where INT8 alone gives most of the speed, so little is pruned that `stop_loss` ends the training early.
training: {optimizer: muon, batch_size: 64, warmup: 0.02, clip_norm: 0, stop_loss: 0.005}
quantization: {optimizer: muon, batch_size: 32, budget_share: 0.05, learning_rate: 0.0004, clip_norm: 0}
