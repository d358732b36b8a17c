  # PIQA: which of two ways gets a physical job done.
  - name: piqa
    data: hf://datasets/baber/piqa/validation
    layout:
      prompt: "Question: {goal}\nAnswer:"
      choices_field: sol1,sol2
      expected_field: label
      answer_format: index0
    metrics: [acc, acc_norm]
    margin: 2
