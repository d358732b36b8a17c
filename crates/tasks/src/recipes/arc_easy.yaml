  # ARC-Easy: science questions from school exams.
  - name: arc_easy
    data: hf://datasets/allenai/ai2_arc/ARC-Easy/test
    layout:
      prompt: "Question: {question}\nAnswer:"
    metrics: [acc, acc_norm]
    margin: 2
