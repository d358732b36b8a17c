"""The check-up of a sound copy and of a broken one, beside the suite `fidelity`."""

import json
import shutil

from huggingface_hub import snapshot_download
from measure import Bench, demand, row

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def beside_fidelity(bench: Bench) -> None:
    """Whole commands, each of which scores both sides afresh."""
    original = snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"])
    copy = bench.folder / "copy"
    shutil.copytree(original, copy)
    command = [bench.pairproof, "compare", original, copy, "--fresh", "--json", "--out"]
    sound = bench.run(*command, "sound")
    fidelity = bench.run(*command, "fidelity", "--suite", "fidelity")
    row("A passing check-up", sound, "`--suite fidelity`", fidelity, "")

    (copy / "generation_config.json").write_text(json.dumps({"eos_token_id": 0}))
    broken = bench.run(*command, "broken", statuses=(7,))
    demand(broken.answer()["causes"][0]["kind"] == "ending", "the cause is not the end token")
    row("A wrong end token", broken, "`--suite fidelity`", fidelity, "")
