"""Writes a text for `llama-perplexity`, and records that score the same positions.

Usage: perplexity_chunks MODEL RECORDS CONTEXT COUNT, which writes chunks.txt and chunks.jsonl.
That program cuts a text's tokens into chunks, and predicts each from just past its middle.
"""

import json
import sys
from pathlib import Path

from tokenizers import Tokenizer
from transformers_scores import locate


def main() -> None:
    tokenizer = Tokenizer.from_file(str(locate(sys.argv[1]) / "tokenizer.json"))
    passages = [json.loads(line)["text"] for line in Path(sys.argv[2]).read_text().splitlines()]
    context, count = map(int, sys.argv[3:])
    tokens, start = tokenizer.encode(" ".join(passages)).ids, 0
    kept: list[int] = []
    records: list[str] = []
    while len(records) < count:
        chunk = tokens[start : start + context]
        assert len(chunk) == context, "the text is too short"
        parts = [chunk[: context // 2 + 1], chunk[context // 2 + 1 :], kept + chunk]
        texts = [tokenizer.decode(part) for part in parts]
        # A chunk is of use only if its text gives the same tokens again, apart and joined.
        if [tokenizer.encode(text).ids for text in texts] == parts:
            records.append(json.dumps({"prompt": texts[0], "expected": texts[1]}))
            kept += chunk
            start += context
        else:
            start += 1
    Path("chunks.txt").write_text(tokenizer.decode(kept) + " The end.")
    Path("chunks.jsonl").write_text("\n".join(records))


if __name__ == "__main__":
    main()
