  # WikiText-2: the likelihood of articles from Wikipedia.
  - name: wikitext
    data: hf://datasets/Salesforce/wikitext/wikitext-2-raw-v1/test
    layout:
      # Its rows are the lines of one text.
      join: true
    metrics: [nll]
    margin: 2
