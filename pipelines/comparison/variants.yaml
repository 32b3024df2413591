# Each variant is a set of changes to the config, with the keys of --set.

none: {method: none}
kd: {method: kd}
feature: {method: feature}
margin: {method: margin}
adadistill: {method: adadistill}
spkd: {method: spkd}

# The published form, then one change at a time.
assistants: &published {method: assistants, distill.fusion: distance, distill.weights: searched}
assistants-inverse-distance: {<<: *published, distill.fusion: inverse_distance}
assistants-mean: {<<: *published, distill.fusion: mean}
assistants-equal-weights: {<<: *published, distill.weights: equal}
assistants-teacher-alone: {<<: *published, distill.weights: [1, 0, 0]}

# Attempts to mend it.
assistants-stronger: {<<: *published, homogeneous: [{cut: {width: 0.9}}, {cut: {width: 0.8}}], assistant_tuning.steps: 0}
assistants-no-labels: &unlabelled {<<: *published, distill.terms.assistants.labels: 0}
assistants-no-labels-teacher-alone: {<<: *unlabelled, distill.weights: [1, 0, 0]}
assistants-temperature-2: {<<: *published, distill.temperature: 2}
assistants-temperature-16: {<<: *published, distill.temperature: 16}
assistants+feature: {<<: *published, distill.terms.feature.weight: 300}
