"""The parts of the Python providers that no model on a CPU reaches."""

import hashlib
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import PIL.Image
import torch
from pairproof_providers.budget import Budget, within_memory
from pairproof_providers.hf_vision_text import read_image
from pairproof_providers.placement import GIB, Placement
from pairproof_providers.plain import batches
from pairproof_providers.protocol import Failure
from pairproof_providers.sampling import draw
from pairproof_providers.text import Encoded


def seen(picture, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "picture.png")
        picture.save(path, **options)
        data = path.read_bytes()
        digest = hashlib.sha256(data).hexdigest()
        return read_image(
            {"path": path, "media_type": "image/png", "byte_length": len(data), "sha256": digest}
        )


def scored_with_room_for(tokens):
    records = [Encoded(str(at), "", False, [1] * 10, [at]) for at in range(100)]
    reported = []

    def work(budget, pending, report):
        for batch in batches(pending, lambda _: 10, budget.rows, budget.scored, padded=True):
            # Memory becomes scarce once some records are done.
            if reported and 10 * len(batch) > tokens:
                raise torch.OutOfMemoryError
            report([{"id": record.id} for record in batch])

    within_memory(Budget(64, 640, 0), records, work, reported.extend)
    return [int(outcome["id"]) for outcome in reported]


class Parts(unittest.TestCase):
    def test_an_image_is_turned_as_its_camera_says(self):
        exif = PIL.Image.Exif()
        exif[0x0112] = 6
        self.assertEqual(seen(PIL.Image.new("RGB", (4, 2)), exif=exif).size, (2, 4))

    def test_sixteen_bits_are_scaled_and_what_is_transparent_is_white(self):
        grey, clear = PIL.Image.new("I;16", (1, 1), 257 * 100), PIL.Image.new("RGBA", (1, 1))
        self.assertEqual(
            [seen(it).getpixel((0, 0)) for it in (grey, clear)], [(100,) * 3, (255,) * 3]
        )

    def test_a_draw_keeps_to_its_filters_and_stays_in_range_without_numbers(self):
        logits = torch.tensor([[0.1, 0.6, 0.3]] * 3 + [[torch.nan] * 3]).log()
        usual = {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0}
        for own, expected in [
            ({}, [1, 2, 0]),
            ({"temperature": 0.5}, [1, 1, 2]),
            ({"top_k": 1}, [1, 1, 1]),
            ({"top_p": 0.8}, [1, 1, 2]),
            ({"min_p": 0.4}, [1, 1, 2]),
        ]:
            self.assertEqual(draw(logits, usual | own, [0, 0.65, 0.95, 0.5])[:3].tolist(), expected)

    def test_batches_shrink_until_they_fit_and_no_record_is_scored_twice(self):
        self.assertEqual(scored_with_room_for(35), list(range(100)))

    def test_a_record_that_does_not_fit_alone_is_a_failure(self):
        with self.assertRaisesRegex(Failure, "even one record"):
            scored_with_room_for(5)


def with_free(gibibytes):
    return mock.patch("pairproof_providers.placement.free_gpu_bytes", lambda: [gibibytes * GIB])


def spilled(_):
    return SimpleNamespace(hf_device_map={"model.layers.0": 0, "model.layers.1": "cpu"})


class Placing(unittest.TestCase):
    def planned(self, free, has_accelerate=True, must_fit=None):
        placement, plan = (
            Placement({}, has_accelerate, must_fit),
            {"settings": {}, "warnings": []},
        )
        with with_free(free):
            placement.plan(16 * GIB, plan)
        return placement, plan

    def test_a_plan_goes_by_free_memory(self):
        self.assertEqual(self.planned(80)[1], {"settings": {}, "warnings": []})
        plan = self.planned(8)[1]
        self.assertEqual(plan["settings"], {"offloaded": True})
        self.assertIn("16.0 GiB do not fit the GPUs' free memory", plan["warnings"][0])

    def test_what_cannot_be_offloaded_is_refused_by_the_plan(self):
        for options in ({"has_accelerate": False}, {"must_fit": "an adapter's base"}):
            with self.assertRaisesRegex(Failure, "do not fit"):
                self.planned(8, **options)

    def test_a_model_is_offloaded_only_if_its_plan_or_its_job_said_so(self):
        told = Placement({"settings": {"offloaded": True}}, True, None)
        with with_free(8):
            for placement in (self.planned(8)[0], told):
                self.assertIn("cpu", placement.load(spilled, int).hf_device_map.values())
            with self.assertRaisesRegex(Failure, "less free memory than when the run began"):
                self.planned(80)[0].load(spilled, int)
