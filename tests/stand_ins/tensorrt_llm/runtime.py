"""`ModelRunnerCpp` as NVIDIA documents it. An "engine" maps each token to the next, in JSON."""

import json
from pathlib import Path

import torch


class ModelRunnerCpp:
    @classmethod
    def from_dir(cls, engine_dir, *, rank, max_beam_width):
        runner = cls()
        runner.limits = json.loads(Path(engine_dir, "config.json").read_text())["build_config"]
        runner.follows = json.loads(Path(engine_dir, f"rank{rank}.engine").read_text())
        return runner

    def generate(self, batch_input_ids, *, max_new_tokens, end_id, pad_id, **options):
        greedy = {"top_k": 1, "num_beams": 1, "return_dict": True, "output_sequence_lengths": True}
        assert options == greedy
        assert len(batch_input_ids) <= self.limits["max_batch_size"]
        rows = []
        for prompt in batch_input_ids:
            assert prompt.dtype == torch.int32 and len(prompt) <= self.limits["max_input_len"]
            row = prompt.tolist()
            while len(row) < len(prompt) + max_new_tokens and str(row[-1]) in self.follows:
                row.append(self.follows[str(row[-1])])
            rows.append(row)
        padded = [[row + [end_id] * (self.limits["max_seq_len"] - len(row))] for row in rows]
        lengths = [[len(row)] for row in rows]
        return {"output_ids": torch.tensor(padded), "sequence_lengths": torch.tensor(lengths)}
