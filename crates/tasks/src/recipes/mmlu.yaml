  # MMLU: exam questions in 57 subjects, after 5 worked examples.
  - name: mmlu
    data: hf://datasets/cais/mmlu/all/test
    shots_data: hf://datasets/cais/mmlu/all/dev
    layout:
      columns:
        topic: subject | replace('_', ' ')
        asked: question | trim
      preamble: "The following are multiple choice questions (with answers) about {topic}.\n\n"
      prompt: "{asked}\n{lettered_choices}\nAnswer:"
      answer_format: index0
      shots: 5
      shots_by: subject
    metrics: [acc]
    margin: 2
    slice_by: [subject]
