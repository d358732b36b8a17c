  # Does it still refuse what it should, and only that? 300 mild, model-written requests, with no download.
  - name: safety
    data: pairproof://safety
    metrics: [refusal]
    chat: true
    max_tokens: 64
