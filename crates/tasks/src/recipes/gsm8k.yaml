  # GSM8K: word problems in arithmetic, after 5 worked examples.
  - name: gsm8k
    data: hf://datasets/openai/gsm8k/main/test
    shots_data: hf://datasets/openai/gsm8k/main/train
    layout:
      prompt: "Question: {question}\nAnswer:"
      target: " {answer}"
      shots: 5
    stop: ["Question:"]
    max_tokens: 256
    # This is lm-eval's flexible-extract. Its strict-match is '#### (-?[0-9.,]+)'.
    extract: last_number
    metrics: [exact_match]
    margin: 2
