  # Does the subject choose the baseline's tokens? Agreement on 250 model-written chats, with no download.
  - name: serving
    data: pairproof://serving
    metrics: [agreement]
    slice_by: [kind]
