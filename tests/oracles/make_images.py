"""Draws a few images in `images/`, and prints a CSV file that asks about each."""

from pathlib import Path

from PIL import Image

Path("images").mkdir()
print("id,picture,question,answer")
for colour, suffix in [("red", "png"), ("green", "jpg"), ("blue", "webp")]:
    # A model cuts an image into squares of its shorter side or less, so a strip is the least work.
    Image.new("RGB", (256, 64), colour).save(f"images/{colour}.{suffix}")
    print(f"{colour},images/{colour}.{suffix},What colour is this? Answer in one word.,{colour}.")
