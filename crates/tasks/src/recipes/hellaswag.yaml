  # HellaSwag: how an everyday scene goes on.
  - name: hellaswag
    data: hf://datasets/Rowan/hellaswag/validation
    layout:
      # The texts from wikiHow have marks such as [title] and [step], which are taken out.
      columns:
        scene: >-
          (activity_label ~ ': ' ~ ctx_a ~ ' ' ~ (ctx_b | capitalize))
          | trim | replace(' [title]', '. ') | regex_replace('\\[.*?\\]', '') | replace('  ', ' ')
        ends: >-
          endings | map('trim') | map('replace', ' [title]', '. ')
          | map('regex_replace', '\\[.*?\\]', '') | map('replace', '  ', ' ') | list
      input_field: scene
      choices_field: ends
      expected_field: label
      answer_format: index0
    metrics: [acc, acc_norm]
    margin: 2
