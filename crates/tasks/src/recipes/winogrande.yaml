  # WinoGrande: who or what a blank in a sentence stands for.
  - name: winogrande
    data: hf://datasets/allenai/winogrande/winogrande_xl/validation
    layout:
      columns:
        before: sentence | split('_', 1) | first
        after: sentence | split('_', 1) | last | trim
      # Each option fills the blank, and the rest of the sentence is scored.
      prompt: "{before}{choice}"
      target: " {after}"
      choices_field: option1,option2
      answer_format: index1
    metrics: [acc]
    margin: 2
