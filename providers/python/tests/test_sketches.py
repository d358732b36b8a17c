"""A sketch that is found block by block is the one that a whole row in f64 gives."""

import unittest

import torch
from pairproof_providers.divergence import KEPT, MOST_STEPS, STEPS_PER_NAT, Sketcher


def sketched(logits, known):
    target = torch.arange(len(logits), device=logits.device)[:, None] % known
    offsets = torch.full((len(logits), 1), 0.3, dtype=torch.float64, device=logits.device)
    return Sketcher(known).reduce(logits, target, offsets)


class Sketches(unittest.TestCase):
    def test_the_head_the_draws_and_their_steps_are_exact(self):
        torch.manual_seed(0)
        for size, known, spread in [(50_000, 49_990, 3), (4096, 4096, 8), (100, 70, 1)]:
            logits = torch.randn(16, size) * spread
            terms, tokens, steps = sketched(logits, known)
            expected = logits.double().log_softmax(-1).diagonal()
            self.assertLess((terms[:, 0] - expected).abs().max(), 2e-6)

            masses = logits[:, :known].double().softmax(-1)
            head = masses.topk(KEPT)
            cumulative = masses.scatter(1, head.indices, 0).cumsum(-1)
            rest = cumulative[:, -1:]
            draws = torch.searchsorted(cumulative, (torch.arange(KEPT) + 0.3) / KEPT * rest)
            self.assertTrue(tokens[:, :KEPT].eq(head.indices).all())
            # A point can lie within rounding of the border between two tokens.
            self.assertLess(tokens[:, KEPT:].ne(draws).sum(), 3)
            drawn = masses.gather(1, tokens[:, KEPT:].long()) / rest
            exact = -torch.cat([head.values, drawn, rest], 1).log() * STEPS_PER_NAT
            self.assertLess((steps - exact).abs().max(), 0.51)

    def test_a_row_with_nothing_outside_its_head_draws_no_mass(self):
        certain = torch.zeros(2, 500).index_fill(1, torch.tensor([7]), 1000)
        for logits, known in [(certain, 500), (torch.randn(2, 24), 20)]:
            _, tokens, steps = sketched(logits, known)
            self.assertTrue(tokens.lt(known).all() and steps[:, KEPT:].eq(MOST_STEPS).all())
