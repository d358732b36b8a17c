"""A GPU's likelihoods, divergences and answers against the CPU's, through `compare`."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from statistics import fmean
from typing import Any

import models
import PIL.Image
import torch
from workbench import Comparison, Workbench, demand

GIB = 2**30
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
#: Each takes another way through the provider. The last two take the plain route.
ARCHITECTURES: dict[str, dict[str, Any]] = {
    "llama": {},
    "gemma2": {"sliding_window": 40, "attn_logit_softcapping": 2.0, "query_pre_attn_scalar": 32},
    "mixtral": {"sliding_window": 100, **EXPERTS},
    "gpt_oss": {"sliding_window": 40, **EXPERTS},
    "bloom": {},
    "lfm2": {"layer_types": ["conv", "full_attention"] * 2},
}
#: Has each GPU worker compile and run a Triton kernel as it starts, as a quantization's would.
COMPILING = """
import os, sys
if "pairproof_providers" in sys.orig_argv:
    import torch, triton, triton.language as tl

    @triton.jit
    def mark(place):
        tl.store(place, 1.0)

    mark[(1,)](number := torch.zeros(1, device="cuda"))
    open(os.path.expanduser("~/marks"), "a").write(str(int(number.item())))
"""


def results(bench: Workbench) -> None:
    """Makes all models, and then runs the comparisons side by side."""
    write_records(bench)
    checks: dict[str, Callable[[Workbench], object]] = {}
    for name in ["llama"] if bench.is_rehearsal else ARCHITECTURES:
        config = models.config(bench, name, "tiny", **ARCHITECTURES[name])
        models.save(bench, models.random_model(bench, config), name)
        checks[f"{name} in f32"] = partial(in_f32, name=name)
        checks[f"{name} in bf16"] = partial(in_bf16, name=name)
    if has("peft"):
        models.save_adapter(bench, models.save_llama(bench, "tiny", "base"), "adapter")
        checks["adapter"] = partial(in_bf16, name="adapter", flags="--adapter-base base")
    if has("compressed_tensors"):
        models.save_compressed(bench, "compressed")
        checks["compressed"] = compressed
    if has("torchvision"):
        models.save_vision(bench, "vision")
        checks["vision"] = vision
    checks["sampling"] = sampling
    checks["looks"] = looks
    if not bench.is_rehearsal and has("triton"):
        checks["compiling"] = compiling
    with ThreadPoolExecutor(max((os.cpu_count() or 1) // 2, 1)) as pool:
        list(pool.map(bench.attempt, checks, checks.values()))


def has(package: str) -> bool:
    if not find_spec(package):
        print(f"Not checked: what needs the package `{package}`.")
    return bool(find_spec(package))


def write_records(bench: Workbench) -> None:
    """Prompts that share their beginnings in part, and one record that is cut between passes."""
    text, about = bench.language.text, bench.language.about
    beginnings = ["", text(3), text(150), text(300)]
    rows = [{"prompt": beginnings[at % 4] + about(20), "expected": about(20)} for at in range(32)]
    bench.write_lines("short.jsonl", rows)
    long = {"prompt": text(1000 if bench.is_rehearsal else 8100), "expected": text(200)}
    bench.write_lines("records.jsonl", [*rows, long])


def beside_cpu(bench: Workbench, name: str, model: str, flags: str) -> Comparison:
    """One model on the CPU as the baseline, and on the device as the subject."""
    devices = f"--baseline-device cpu --subject-device {bench.device} --threads 2"
    found = bench.compare(name, f"{model} {model} {devices} {flags}")
    context = found.context("subject")
    demand(context["settings"]["device"] == bench.device, "the evidence names another device")
    demand(all(context["isolation"].values()), f"the worker was not confined: {context}")
    return found


def in_f32(bench: Workbench, name: str) -> None:
    metrics = "--metric nll --metric token_f1 --max-tokens 16"
    flags = f"--data records.jsonl {metrics} --precision f32 --subject-provider hf_transformers"
    found = beside_cpu(bench, f"{name}-f32", name, flags)
    worst, differing = largest_difference(found), differing_answers(found)
    print(f"{name} in f32: likelihoods within {worst:.1e}; {differing} answers differ", flush=True)
    # Where two tokens nearly tie, rounding can choose either.
    demand(worst <= 1e-3 and differing <= 1, "the results differ")


def in_bf16(bench: Workbench, name: str, flags: str = "") -> Comparison:
    """The divergence of a GPU's default from the CPU's f32. A rehearsal has bf16 on both sides."""
    precision = "--precision bf16 --provider hf_transformers" * bench.is_rehearsal
    found = beside_cpu(bench, name, name, f"--data records.jsonl --metric kl {flags} {precision}")
    divergence = mean_divergence(found)
    print(f"{name} in bf16: KL {divergence:.1e}", flush=True)
    demand(found.context("subject")["settings"]["compute_dtype"] == "bf16", "it was not in bf16")
    # Rounding sends a few tokens to other experts, and random experts have nothing in common.
    most = 1e-2 if "num_local_experts" in ARCHITECTURES.get(name, {}) else 2e-4
    demand(divergence <= most, "the predictions differ")
    return found


def compressed(bench: Workbench) -> None:
    settings = in_bf16(bench, "compressed").context("subject")["settings"]
    demand(settings.get("dequantized") == "compressed-tensors", f"it is not said: {settings}")


def vision(bench: Workbench) -> None:
    rows = [
        {"prompt": bench.language.text(5), "expected": "a", "picture": f"{at}.png"}
        for at in range(4)
    ]
    for at, row in enumerate(rows):
        PIL.Image.new("RGB", (40, 40), (60 * at, 0, 90)).save(bench.folder / row["picture"])
    bench.write_lines("pictures.jsonl", rows)
    flags = "--data pictures.jsonl --image-field picture --max-tokens 2"
    differing = differing_answers(beside_cpu(bench, "vision", "vision", flags))
    print(f"vision: {differing} of {len(rows)} answers differ", flush=True)
    demand(differing <= 1, "the answers differ")


def sampling(bench: Workbench) -> None:
    """The CPU's side is the built-in provider, whose draws are written in Rust."""
    drawing = "--sampling temperature=0.7 --sampling top_p=0.9 --max-tokens 4 --precision f32"
    flags = f"--data short.jsonl --metric token_f1 {drawing} --subject-provider hf_transformers"
    differing = differing_answers(beside_cpu(bench, "sampling", "llama", flags))
    print(f"sampling: {differing} answers differ", flush=True)
    # A draw can lie within rounding of the border between two tokens.
    demand(differing <= 3, "the draws differ")


def looks(bench: Workbench) -> None:
    """Two small models stay loaded through all rounds. The baseline writes the texts for `kl`."""
    bench.write_lines("prompts.jsonl", [{"prompt": bench.language.about(9)} for _ in range(200)])
    flags = f"--device {bench.device} --provider hf_transformers --threads 2 --stop-early"
    data = "--data prompts.jsonl --metric kl --max-tokens 8"
    found = bench.compare("looks", f"llama llama {flags} {data}")
    print(f"looks: {found.workers} workers; KL {mean_divergence(found)}", flush=True)
    demand(found.stderr.count("Scoring the subject") > 1, "the run had only one round")
    demand(found.workers == 2, "a model was loaded again")
    demand(mean_divergence(found) == 0, "a model diverges from itself")


def compiling(bench: Workbench) -> None:
    """A confined worker can compile, and the next worker of its model has the same home."""
    (site := bench.folder / "site").mkdir()
    (site / "sitecustomize.py").write_text(COMPILING)
    flags = "--device cuda --data short.jsonl --metric nll --threads 2"
    bench.compare("compiling", f"llama llama {flags}", PYTHONPATH=str(site))
    homes = bench.folder.glob("store-compiling/compiled/*/*")
    found = [((it / "marks").read_text(), len(list(it.rglob("mark.cubin")))) for it in homes]
    print(f"compiling: each home's marks and kernels are {found}", flush=True)
    demand(found == [("11", 1)], "the two workers did not share one kernel")


def scarce_memory(bench: Workbench) -> None:
    """Beside a program that fills the GPU, batches shrink, or the model is said to be offloaded."""
    if bench.is_rehearsal:
        print("Not checked: a full GPU.")
        return
    models.save_llama(bench, "3B", "crowded")
    rows = [
        {"prompt": bench.language.text(1), "expected": bench.language.text(255)} for _ in range(40)
    ]
    bench.write_lines("crowded.jsonl", rows)
    for free, is_offloaded in [(12, False), (7, True)]:
        torch.cuda.empty_cache()
        filler = torch.empty(
            torch.cuda.mem_get_info()[0] - int(free * GIB), dtype=torch.uint8, device="cuda"
        )
        flags = "--device cuda --data crowded.jsonl --metric nll"
        try:
            found = bench.compare(f"crowded-{free}", f"crowded crowded {flags}")
        finally:
            del filler
            torch.cuda.empty_cache()
        said = [
            found.context(it)["settings"].get("offloaded", False) for it in ("baseline", "subject")
        ]
        sums = [it["likelihood"]["logprob_sum"] for it in found.records("baseline")]
        print(f"With {free} GiB free: offloaded {said}; mean log-likelihood {fmean(sums):.3f}")
        demand(said == [is_offloaded] * 2, "the evidence does not say where the model was")
        demand(is_offloaded == ("host's" in found.stderr), "the warning does not agree")
        if not is_offloaded:
            resident = sums
    worst = max(abs(one / other - 1) for one, other in zip(resident, sums, strict=True))
    demand(worst < 1e-3, f"offloading moves a likelihood by {worst:.1e} of itself")


def pairs(found: Comparison) -> list[tuple[Any, Any]]:
    return list(zip(found.records("baseline"), found.records("subject"), strict=True))


def largest_difference(found: Comparison) -> float:
    sums = [[it["likelihood"]["logprob_sum"] for it in pair] for pair in pairs(found)]
    return float(max(abs(old - new) for old, new in sums))


def differing_answers(found: Comparison) -> int:
    demand(any(old["output"] for old, _ in pairs(found)), "all answers are empty")
    return sum(old["output"] != new["output"] for old, new in pairs(found))


def mean_divergence(found: Comparison) -> float:
    return fmean(it["scores"]["kl"] for it in found.records("subject"))
