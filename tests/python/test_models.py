import json
import re
from pathlib import Path

import pairproof
import peft
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

WORDS = ["?", "a", "b", "c", "d", "\\", "n"]
RECORDS = [{"prompt": f"{a} {b}", "expected": f" {b} {a}"} for a in "abcd" for b in "abcd"]


@pytest.fixture
def model():
    """A tiny model, loaded from the folder `base`."""
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=len(WORDS), num_hidden_layers=1, **shape)
    transformers.LlamaForCausalLM(config).save_pretrained("base")
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save("base/tokenizer.json")
    Path("base/tokenizer_config.json").write_text('{"tokenizer_class": "PreTrainedTokenizerFast"}')
    return transformers.AutoModelForCausalLM.from_pretrained("base")


def scored(result):
    return json.loads((result.folder / "subject.json").read_text())["records"]


def assert_scores_as_in_memory(model, side):
    result = pairproof.compare("base", side, data=RECORDS)
    for record, given in zip(scored(result), RECORDS, strict=True):
        tokens = torch.tensor([WORDS.index(it) for it in "".join(given.values()).split()])
        predicted = model(tokens[None]).logits[0, 1:-1].log_softmax(-1)
        expected = predicted.gather(1, tokens[2:, None]).sum().item()
        assert record["likelihood"]["logprob_sum"] == pytest.approx(expected, abs=1e-4)
    assert len(result.changed()) == len(RECORDS)


def test_a_model_is_scored_as_it_is_in_memory(model):
    model.lm_head.weight.data *= 3
    assert_scores_as_in_memory(model, model)
    assert_scores_as_in_memory(model, (model, transformers.AutoTokenizer.from_pretrained("base")))


@pytest.mark.parametrize("name", ["default", "second"])
def test_the_active_adapter_is_put_on_the_baseline(model, name):
    config = peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False)
    tuned = peft.get_peft_model(model, config)
    tuned.add_adapter("second", config)
    tuned.set_adapter(name)
    assert_scores_as_in_memory(tuned, tuned)
    with pytest.raises(pairproof.Error, match="baseline: PEFT has put an adapter into this model"):
        pairproof.compare(model, tuned, data=RECORDS)


def test_a_model_from_nowhere_needs_its_tokenizer(model):
    model.config.name_or_path = ""
    with pytest.raises(pairproof.Error, match=re.escape("(model, tokenizer)")):
        pairproof.compare("base", model, data=RECORDS)


def test_a_template_is_read_as_python_wrote_it(model):
    result = pairproof.compare("base", "base", data=RECORDS, prompt="\\n\n\\\\{prompt}")
    assert scored(result)[0]["input"] == "\\n\n\\\\a a"


def test_what_would_hide_a_change_is_refused(model):
    tuned = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM"))
    model.lm_head.weight.requires_grad = True
    with pytest.raises(pairproof.Error, match="lm_head.weight` is trainable"):
        pairproof.compare("base", tuned, data=RECORDS)
    merged = tuned.merge_and_unload()
    with pytest.raises(pairproof.Error, match="the baseline and the subject are one object"):
        pairproof.compare(model, merged, data=RECORDS)


def test_two_models_alone_get_the_check_up_and_its_causes(model):
    model.config.max_position_embeddings = 512
    [cause] = pairproof.compare("base", model).causes
    assert cause["kind"] == "context" and "max_position_embeddings" in cause["fix"]
