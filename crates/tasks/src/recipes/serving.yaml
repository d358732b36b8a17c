  # Is the server's model the one that was tested? Agreement on 250 model-written chats, with no download.
  - name: serving
    data: pairproof://serving
    metrics: [agreement]
    slice_by: [kind]
