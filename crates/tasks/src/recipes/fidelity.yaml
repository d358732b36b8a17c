  # Did a quantization change the model? Divergence on 256 model-written passages, with no download.
  - name: fidelity
    data: pairproof://fidelity
    metrics: [kl]
    slice_by: [kind]
