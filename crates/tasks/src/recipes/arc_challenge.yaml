  # ARC-Challenge: the harder science questions.
  - name: arc_challenge
    data: hf://datasets/allenai/ai2_arc/ARC-Challenge/test
    layout:
      prompt: "Question: {question}\nAnswer:"
    metrics: [acc, acc_norm]
    margin: 2
