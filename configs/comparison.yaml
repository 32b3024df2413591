# Every method, and ways to make assistants pay, on one very small student. docs/reference/comparison.md has the results.
#
#   tfkd compare --config comparison --output runs/comparison --set data.path=FACES
#
# It takes the three ONNX models from the working folder, and is sized for 3,500 people with five faces each.

data:
  path: faces
  held_out_people: 500
  held_out_images: 600
  views: 1

teacher: {model: esp_mbf.onnx, pixels: "rgb:-1,1"}
homogeneous:
  - cut: {speedup: 2, over: int8, processor: cortex-a76}
  - cut: {speedup: 4, over: int8, processor: cortex-a76}
heterogeneous:
  - {model: edgeface_xs.onnx, pixels: "rgb:-1,1"}
  - {model: edgeface_xxs.onnx, pixels: "rgb:-1,1"}
student:
  cut: {speedup: 12, over: int8, processor: cortex-a76}

cutting: {faces: 128}
assistant_tuning: {optimizer: muon, steps: 200, batch_size: 32}
tailoring: {steps: 50, batch_size: 32}
training: {optimizer: muon, steps: 940, batch_size: 32}
quantization: {calibration_faces: 128}

variants:
  feature: {method: feature}
  feature_similarity: {method: feature_similarity}
  embedding_fusion: {method: embedding_fusion}
  adadistill: {method: adadistill}
  assistants: {method: assistants}
  kd: {method: kd}
  margin: {method: margin}
  none: {method: none}
  spkd: {method: spkd}
  ekd: {method: ekd}
  refo: {method: refo}

  # What `assistants` must beat. For `embedding_fusion`, that is `feature_similarity`.
  assistants-teacher-alone: {method: assistants, distill.weights: [1, 0, 0]}

  # Other ways to use them.
  assistants-inverse-distance: {method: assistants, distill.fusion: inverse_distance}
  assistants-mean: {method: assistants, distill.fusion: mean}
  fusion-25: {method: embedding_fusion, distill.terms.fused_similarity.weight: 25}
  similarity-25: {method: feature_similarity, distill.terms.spkd.weight: 25}
  feature-edgeface: {method: feature, distill.terms.feature.guides: {teacher: 0.5, heterogeneous: 0.5}}
  feature-bridge: {method: feature, distill.terms.feature.guides: {homogeneous: 1}}
