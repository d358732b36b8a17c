  # Did anything break, and why? What `compare` runs by default: exact checks, then model-written passages, chats and a long text.
  - name: checkup
    data: pairproof://checkup
