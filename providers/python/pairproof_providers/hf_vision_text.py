"""Models that answer a prompt about an image, in Transformers."""

import hashlib
import io
from pathlib import Path
from typing import Any

import PIL.Image
import PIL.ImageOps
import tokenizers
import transformers

from .hardware import input_device
from .protocol import Failure, Json, Kept, Report, about, digest, within
from .snapshot import LOCAL, TEMPLATE_CLOCK, Snapshot, describe, generate
from .text import Codec, Encoded
from .weights import Weights

#: Pillow's decoder for each media type. No other is tried.
FORMATS = {"image/png": "PNG", "image/jpeg": "JPEG", "image/webp": "WEBP"}


class Provider:
    """The provider `hf_vision_text`. A record is hundreds of tokens, so each is a batch."""

    def __init__(self) -> None:
        self.weights, self.model = Kept(), Kept()

    def describe(self) -> Json:
        return describe("hf_vision_text") | {"generation_only": True, "images": True}

    def identify(self, artifact: Json) -> Json:
        snapshot, processor = open_model(artifact)
        identity = snapshot.identity(processor.tokenizer)
        facts = {
            "chat_template": processor.chat_template,
            "class": type(processor).__name__,
            "image_class": type(processor.image_processor).__name__,
            "settings": processor.to_json_string(),
        }
        identity["settings"]["processor_metadata_sha256"] = digest(facts)
        return identity

    def check(self, job: Json) -> Json:
        snapshot, processor, codec = open_job(job)
        records = [encode(processor, codec, record)[0] for record in job["records"]]
        plan = self.weights_of(snapshot, job).plan(codec, records)
        plan["settings"]["batch_size"] = 1
        return plan

    def score(self, job: Json, report: Report) -> None:
        snapshot, processor, codec = open_job(job)
        weights = self.weights_of(snapshot, job)
        model = self.model.for_model(job, weights.load)
        for record in job["records"]:
            encoded, inputs = encode(processor, codec, record)
            with weights.running():
                inputs = inputs.to(input_device(model), model.dtype)
                report(generate(model, inputs, [codec.answer(encoded)], report))

    def weights_of(self, snapshot: Snapshot, job: Json) -> Weights:
        auto_class = transformers.AutoModelForImageTextToText
        return self.weights.for_model(job, lambda: Weights(snapshot, auto_class, job))


def open_model(artifact: Json) -> tuple[Snapshot, Any]:
    """A model's snapshot and processor."""
    snapshot = Snapshot(artifact)
    if type(snapshot.config) not in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        raise Failure(
            f"config.json: `{snapshot.config.model_type}` takes no images",
            "leave out `--image-field`",
        )
    with within("the processor"):
        processor = transformers.AutoProcessor.from_pretrained(snapshot.folder, **LOCAL)
        if not getattr(processor, "chat_template", None):
            raise Failure("it has no chat template")
    return snapshot, processor


def open_job(job: Json) -> tuple[Snapshot, Any, Codec]:
    """The same, for one job."""
    if job["mode"]["kind"] != "generation":
        raise Failure("the provider `hf_vision_text` gives no likelihoods")
    snapshot, processor = open_model(job["artifact"])
    codec = snapshot.codec(job, processor.tokenizer, is_chat=True)
    # The processor tokenizes for itself, and may have added tokens for images.
    backend = getattr(processor.tokenizer, "backend_tokenizer", None)
    if backend and (definition := snapshot.definition()):
        written = tokenizers.Tokenizer.from_str(definition)
        for stage in ("normalizer", "pre_tokenizer", "model", "post_processor"):
            setattr(backend, stage, getattr(written, stage))
    codec.template = str(processor.chat_template)
    return snapshot, processor, codec


def encode(processor: Any, codec: Codec, record: Json) -> tuple[Encoded, Any]:
    """One user's turn, the image and then the prompt, as tokens and as the model's inputs."""
    with about(record):
        if "image" not in record or not isinstance(record["prompt"], str):
            raise Failure("it is not one image and one prompt")
        image = {"type": "image", "image": read_image(record["image"])}
        messages = [
            {"role": "user", "content": [image, {"type": "text", "text": record["prompt"]}]}
        ]
        options = {
            "add_generation_prompt": True,
            "enable_thinking": False,
            "strftime_now": TEMPLATE_CLOCK,
            **codec.options,
        }
        text = processor.apply_chat_template(messages, tokenize=False, **options)
        # A template that writes its own BOS gets no second.
        has_bos = text.startswith(processor.tokenizer.bos_token or "\0")
        inputs = processor(
            text=[text],
            images=[[image["image"]]],
            add_special_tokens=not has_bos,
            return_tensors="pt",
        )
        encoded = Encoded(record["id"], text, True, inputs["input_ids"][0].tolist(), [])
        return codec.checked(encoded), inputs


def read_image(image: Json) -> Any:
    """The picture as a viewer shows it. The bytes that are hashed are those that are decoded."""
    path = Path(image["path"])
    with within(path.name):
        with path.open("rb") as file:
            data = file.read(image["byte_length"] + 1)
        if (len(data), hashlib.sha256(data).hexdigest()) != (image["byte_length"], image["sha256"]):
            raise Failure("not the image that the record binds: its digest or size differs")
        if image["media_type"] not in FORMATS:
            raise Failure(f"`{image['media_type']}` is not one of {', '.join(FORMATS)}")
        try:
            picture = PIL.Image.open(io.BytesIO(data), formats=[FORMATS[image["media_type"]]])
        except PIL.UnidentifiedImageError:
            raise Failure(f"not a valid {FORMATS[image['media_type']]} image") from None
        picture = PIL.ImageOps.exif_transpose(picture)
        # A plain conversion would turn 16 bits white, and what is transparent black.
        if picture.mode.startswith("I"):
            picture = picture.convert("I").point(lambda level: level / 257).convert("L")
        paper = PIL.Image.new("RGBA", picture.size, "white")
        return PIL.Image.alpha_composite(paper, picture.convert("RGBA")).convert("RGB")
