"""Which architectures take the packed route, and that both routes give Transformers' results."""

import random
import tempfile
import unittest
from types import SimpleNamespace

import accelerate
import torch
from pairproof_providers import fusing, packed, plain, precision
from pairproof_providers.answer import Answer
from pairproof_providers.budget import Budget
from pairproof_providers.reading import Reader, read
from pairproof_providers.schedule import Schedule
from pairproof_providers.stacked import Stacked
from pairproof_providers.text import Encoded
from tiny_checkpoints import LONGROPE, LOW_CAP, random_model

WINDOW = {"sliding_window": 9, "head_dim": 12}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
LATENT = {"kv_lora_rank": 16, "q_lora_rank": 16, "num_key_value_heads": 4}
LINEAR = {"layer_types": ["linear_attention", "full_attention", "linear_attention"], "head_dim": 16}
PACKED = {
    "deepseek_v3": LATENT,
    "gemma2": WINDOW | LOW_CAP,
    "gemma3_text": WINDOW,
    "glm4": {"pad_token_id": 1},
    "gpt2": {},
    "gpt_neox": {},
    "gpt_oss": WINDOW | EXPERTS,
    "granitemoehybrid": {
        "layer_types": ["attention"] * 3,
        "num_local_experts": 0,
        "mamba_n_heads": 4,
    },
    "llama": {},
    "mixtral": WINDOW | EXPERTS,
    "olmo2": {},
    "phi3": {"pad_token_id": 1},
    "qwen3": {"head_dim": 16},
}
PLAIN = {
    "bloom": {},
    "falcon": {"alibi": True},
    "lfm2": {"layer_types": ["conv", "full_attention", "conv"]},
    "llama4_text": {
        "intermediate_size_mlp": 32,
        "head_dim": 12,
        "layer_types": ["full_attention"] * 3,
        **EXPERTS,
    },
    "mamba": {"num_hidden_layers": 1, "state_size": 4},
    "phi3": {"pad_token_id": 1, **LONGROPE},
    "qwen3_5_text": LINEAR,
}
STACKED = packed.Packed(Stacked)
#: Small enough to cut records between passes, and to make records wait for slots.
BUDGETS = [Budget(64, 1024, 1 << 14), Budget(3, 7, 0)]


def model_of(architecture, options):
    torch.manual_seed(0)
    model = random_model(architecture, **options).eval()
    if options.get("attn_logit_softcapping"):
        model.set_attn_implementation("eager")
    return model


def questions(seed):
    """Two targets each, after prompts that share all, some or none of a beginning."""
    chance = random.Random(seed)

    def words(*counts):
        return [chance.randrange(3, 400) for _ in range(chance.choice(counts))]

    shots = words(30)
    prompts = [shots[:length] + words(1, 4, 20) for length in (0, 12, 30, 30)]
    return [
        Encoded(f"{at}{letter}", "", False, prompt, words(1, 1, 5, 25))
        for at, prompt in enumerate(prompts)
        for letter in "ab"
    ]


def exact(model, record):
    logits = model(torch.tensor([record.prompt + record.target])).logits[0]
    rows = logits[len(record.prompt) - 1 : -1].double().log_softmax(-1)
    return rows[range(len(rows)), record.target].sum().item()


def scored(route, model, budget, records):
    outcomes = []
    read(route.predictions(model, budget, records), Reader(), outcomes.extend)
    return {it["id"]: it["logprob_sum"] for it in outcomes}


def answered(model, budget, records, end_tokens):
    mode = {"max_tokens": 12, "stop": []}
    codec = SimpleNamespace(
        job={"mode": mode}, answer=lambda it: Answer(it.id, mode, end_tokens, str, False)
    )
    found = STACKED.generations(model, codec, budget, records, lambda _: None)
    return {record.id: answer.tokens for some in found for record, answer in some}


def rows_fed(model):
    """A list that gains the number of tokens of each pass."""
    counts = []
    model.get_input_embeddings().register_forward_pre_hook(
        lambda _, it: counts.append(it[0].numel())
    )
    return counts


class Routes(unittest.TestCase):
    def setUp(self):
        self.enterContext(torch.no_grad())

    def test_each_architecture_takes_its_route_and_gets_the_exact_likelihoods(self):
        cases = [(STACKED, it) for it in PACKED.items()] + [(plain, it) for it in PLAIN.items()]
        for seed, (route, (architecture, options)) in enumerate(cases):
            with self.subTest(architecture):
                model, records = model_of(architecture, options), questions(seed)
                expected = {it.id: exact(model, it) for it in records}
                fusing.fuse(model)
                with precision.Products("cpu", torch.float32):
                    self.assertEqual(packed.route_for(model) or plain, route)
                    for budget in BUDGETS:
                        found = scored(route, model, budget, records)
                        self.assertLess(max(abs(found[it] - expected[it]) for it in expected), 1e-3)
                precision.mix(model, torch.bfloat16)
                with precision.Products("cpu", torch.bfloat16):
                    self.assertEqual(packed.route_for(model) or plain, route)

    def test_sixteen_bits_do_not_round_the_biases_of_far_positions(self):
        chance, model = random.Random(0), model_of("bloom", {}).bfloat16().float()
        words = [chance.randrange(3, 400) for _ in range(1500)]
        exact = plain.forward(model, [words], 100).log_softmax(-1)
        precision.mix(model, torch.bfloat16)
        with precision.Products("cpu", torch.bfloat16):
            rounded = plain.forward(model, [words], 100).log_softmax(-1)
        # With the biases rounded too, this is 1e-4.
        self.assertLess((exact.exp() * (exact - rounded)).sum(-1).mean(), 1e-5)

    def test_offloaded_layers_give_the_results_of_resident_ones(self):
        places = dict.fromkeys(["model.embed_tokens", "model.rotary_emb", "model.layers.0"], "cpu")
        places |= dict.fromkeys(
            ["model.layers.1", "model.layers.2", "model.norm", "lm_head"], "disk"
        )
        resident, other = (model_of("llama", {}).bfloat16() for _ in range(2))
        folder = self.enterContext(tempfile.TemporaryDirectory())
        found = []
        for model in (resident, accelerate.dispatch_model(other, places, offload_dir=folder)):
            precision.mix(model, torch.bfloat16)
            with precision.Products("cpu", torch.bfloat16):
                self.assertEqual(packed.route_for(model), STACKED)
                found.append(scored(STACKED, model, BUDGETS[0], questions(0)))
        self.assertEqual(*found)

    def test_a_layer_that_mixes_tokens_by_itself_is_noticed(self):
        model = model_of("lfm2", PLAIN["lfm2"])
        self.assertFalse(packed.agrees_with_plain(STACKED, model))

    def test_packed_answers_are_those_of_generate(self):
        for architecture in ("llama", "gemma2", "gpt_oss"):
            model, records = model_of(architecture, PACKED[architecture]), questions(0)[::2]
            ends, expected = set(range(40)), {}
            for it in records:
                prompt = torch.tensor([it.prompt])
                written = model.generate(prompt, max_new_tokens=12, eos_token_id=sorted(ends))
                expected[it.id] = written[0, len(it.prompt) :].tolist()
            for budget in BUDGETS:
                self.assertEqual(answered(model, budget, records, ends), expected, architecture)

    def test_a_shared_prefix_is_computed_once_and_passes_are_full(self):
        model = model_of("llama", {})
        counts = rows_fed(model)
        prompts = [[7] * 50 + [10 + at % 3] * 5 + [20 + at] * 2 for at in range(30)]
        records = [Encoded(str(at), "", False, it, [5]) for at, it in enumerate(prompts)]
        scored(STACKED, model, Budget(64, 60, 0), records)
        self.assertEqual(counts, [60, 60, 5])

    def test_a_finished_answer_makes_room_at_once(self):
        model = model_of("llama", {})
        counts = rows_fed(model)
        records = [Encoded(str(at), "", False, [at + 3], []) for at in range(40)]
        lengths = [
            len(it) for it in answered(model, Budget(4, 64, 0), records, set(range(100))).values()
        ]
        self.assertGreater(len(set(lengths)), 3)
        self.assertEqual((sum(counts), set(counts[:-12])), (sum(lengths), {4}))

    def test_the_cache_holds_no_more_than_a_batch_of_records_can_use(self):
        records = [Encoded(str(at), "", False, [at] * 50, []) for at in range(300)]
        self.assertEqual(len(Schedule(records, 64, Budget(2, 1024, 0)).slots.users), 2 * 114)

    def test_long_records_that_share_a_document_are_exact(self):
        chance, model = random.Random(0), model_of("llama", {})
        words = [chance.randrange(3, 400) for _ in range(3900)]
        records = [
            Encoded(str(at), "", False, words[:at], words[at : at + 9]) for at in (2600, 3800)
        ]
        found = scored(STACKED, model, Budget(64, 1300, 0), records)
        self.assertLess(max(abs(found[it.id] - exact(model, it)) for it in records), 1e-3)
