"""Compares the encoder's builds with recorded digests and with the reference implementation.

The reference is Hugging Face's `tokenizers`, onnxruntime on the encoder's ONNX export, and for
the entailment model a plain forward pass in numpy.
"""

import argparse
import hashlib
import json
import math
import os
import random
import struct
import subprocess
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

# Loaded by name, so that type checking does not need them installed.
hub, numpy, onnxruntime, tokenizers = map(
    import_module, ["huggingface_hub", "numpy", "onnxruntime", "tokenizers"]
)

# If a digest must change, so must `assize_encoder::ID`: old scores can no longer be recomputed.
DIGESTS = {
    "tokens": "888b1f58ea6b9578d4f84eadf8141654",
    "vectors": "88821ccc50fbec91c1cce0945bbb3688",
    "pair tokens": "?",
    "chances": "?",
    "short vector": "ac9cf569a2dffaa602d17c4522269e97",
}
UNIT = 32767
# Rounding to integers accounts for half a unit.
TOLERANCE = 0.55

# Few enough tokens to run unoptimised.
SHORT = "The café's well, 40 m deep, ran dry in 水 August!"
SENTENCE = "The auditor compared each invoice with the ledger before she signed the yearly report."
TEXTS = [
    SHORT,
    SENTENCE,
    "",
    " \t\r\n",
    "Would a pear sink in seawater?",
    "Ångström, naïve façade, İstanbul, Straße, ΟΔΥΣΣΕΥΣ, cre\u0300me bru\u0302le\u0301e",
    "井戸の深さは四十メートルです。水位下降了。우물이 말랐다",
    "Колодец высох. جف البئر. कुआँ सूख गया। บ่อน้ำแห้ง",
    "\ufeffnul\0bell\a soft\u00adhyphen zero\u200bwidth\u2028line\x85next \ufffd \ue000",
    "Shipped 🚀 by 👩\u200d👩\u200d👧 at the ☕\ufe0f bar🇳🇴",
    "pneumonoultramicroscopicsilicovolcanoconiosis " + "ab" * 50 + " " + "ab" * 51,
    "fn main() { let total: u64 = rows.iter().map(|r| r.cost).sum(); } // $1,204.50 ≥ 3e-7",
    "[CLS] a [MASK]ed word[SEP][sep] [[PAD]] [UNK ##ing",
    "!" * 300,
    SENTENCE * 5,
    " ".join(f"Gauge {n} read {n * 37 % 101} millimetres." for n in range(80)),
]
PAIRS = [
    ("The pump does not run at night.", "The pump runs at night."),
    (SENTENCE, "A report was signed."),
    (SHORT, TEXTS[11]),
    ("", " \t\r\n"),
]
# In millionths.
CHANCE_TOLERANCE = 20


class EntailmentReference:
    def __init__(self) -> None:
        file = hub.hf_hub_download("cross-encoder/nli-MiniLM2-L6-H768", "tokenizer.json")
        self.tokenizer = tokenizers.Tokenizer.from_file(file)
        self.tokenizer.no_padding()
        data = Path(os.environ["ASSIZE_ENCODER"], "entailment/model.safetensors").read_bytes()
        start = 8 + int.from_bytes(data[:8], "little")
        self.weights = {}
        for name, it in json.loads(data[8:start]).items():
            if it.get("dtype") == "F32":
                count, offset = math.prod(it["shape"]), start + it["data_offsets"][0]
                values = numpy.frombuffer(data, "f4", count, offset).reshape(it["shape"])
                self.weights[name.removeprefix("roberta.")] = values

    def tokens(self, premise: str, statement: str) -> list[int]:
        first, second = (self.tokenizer.encode(it).ids[1:-1][:192] for it in (premise, statement))
        return [0, *first, 2, 2, *second, 2]

    def chances(self, premise: str, statement: str) -> list[float]:
        weights, ids = self.weights, self.tokens(premise, statement)

        def dense(rows: Any, name: str) -> Any:  # noqa: ANN401
            return rows @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

        def norm(rows: Any, name: str) -> Any:  # noqa: ANN401
            spread = numpy.sqrt(rows.var(-1, keepdims=True) + 1e-5)
            rows = (rows - rows.mean(-1, keepdims=True)) / spread
            return rows * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

        def shares(scores: Any) -> Any:  # noqa: ANN401
            return numpy.exp(scores) / numpy.exp(scores).sum(-1, keepdims=True)

        places = {"word": ids, "position": range(2, 2 + len(ids)), "token_type": [0] * len(ids)}
        parts = [weights[f"embeddings.{it}_embeddings.weight"][at] for it, at in places.items()]
        rows = norm(numpy.sum(parts, 0, dtype="f8"), "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(6)):
            query, key, value = (
                dense(rows, f"{layer}.attention.self.{it}").reshape(-1, 12, 64).swapaxes(0, 1)
                for it in ("query", "key", "value")
            )
            mixed = (shares(query @ key.swapaxes(1, 2) / 8) @ value).swapaxes(0, 1).reshape(-1, 768)
            name = f"{layer}.attention.output"
            rows = norm(rows + dense(mixed, f"{name}.dense"), name)
            wide = dense(rows, f"{layer}.intermediate.dense")
            wide *= (1 + numpy.vectorize(math.erf)(wide / math.sqrt(2))) / 2
            rows = norm(rows + dense(wide, f"{layer}.output.dense"), f"{layer}.output")
        hidden = numpy.tanh(dense(rows[0], "classifier.dense"))
        return list(shares(dense(hidden, "classifier.out_proj"))[:2] * 1e6)


class Reference:
    def __init__(self) -> None:
        self.tokenizer = tokenizers.Tokenizer.from_file(
            hub.hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "tokenizer.json")
        )
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(256)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        export = hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        self.session = onnxruntime.InferenceSession(export, options)

    def tokens(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text).ids)

    def vector(self, text: str) -> list[float]:
        ids = numpy.array([self.tokens(text)], dtype=numpy.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = self.session.run(None, inputs)[0][0].mean(axis=0, dtype=numpy.float64)
        return list(mean / numpy.linalg.norm(mean))


def run(build: Path, arguments: list[str], texts: Sequence[object]) -> list[str]:
    lines = "".join(json.dumps(text) + "\n" for text in texts)
    return subprocess.check_output([build, *arguments], input=lines, text=True).splitlines()


def report(passed: bool, claim: str) -> bool:
    print("ok    " if passed else "FAILED", claim, flush=True)
    return passed


def recorded(name: str, lines: list[str], source: str) -> bool:
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()[:32]
    return report(digest == DIGESTS[name], f"{name} {digest}: {source}")


def check_bits(work: Path) -> bool:
    def check(build: str, instructions: str) -> bool:
        name, texts = ("short vector", [SHORT]) if build == "unoptimised" else ("vectors", TEXTS)
        return recorded(name, run(work / build, [instructions], texts), f"{build}, {instructions}")

    sets = run(work / "optimised", [], [])
    short = run(work / "optimised", sets[-1:], [SHORT])
    builds = ["unoptimised", "optimised", "native"]
    checks = [check(build, name) for build in builds for name in sets]
    return recorded("short vector", short, "optimised") and all(checks)


def check_tokens(build: Path, reference: Reference) -> bool:
    """Every Unicode character inside a word, then random mixtures of the awkward ones."""
    characters = [chr(c) for c in range(sys.maxunicode + 1) if not 0xD800 <= c <= 0xDFFF]
    words = [f"a{character}b" for character in characters]
    texts = TEXTS + [" ".join(words[at : at + 40]) for at in range(0, len(words), 40)]
    parts = [*"".join(TEXTS[:13]), "[SEP]", "[MASK]"]
    mixer = random.Random(1)
    texts += ["".join(mixer.choices(parts, k=length % 500)) for length in range(2000)]

    ours = run(build, ["tokens"], texts)
    pairs = zip(texts, ours, strict=True)
    wrong = [text for text, line in pairs if json.loads(line) != reference.tokens(text)]
    claim = f"{len(wrong)} of {len(texts)} texts differ from the reference's tokens {wrong[:1]!a}"
    return report(not wrong, claim) & recorded("tokens", ours, build.name)


def check_vectors(build: Path, reference: Reference) -> bool:
    worst = 0.0
    for text, line in zip(TEXTS, run(build, ["baseline"], TEXTS), strict=True):
        pairs = zip(
            struct.unpack("<384h", bytes.fromhex(line)), reference.vector(text), strict=True
        )
        worst = max(worst, *(abs(ours - theirs * UNIT) for ours, theirs in pairs))
    return report(worst < TOLERANCE, f"components are within {worst:.3f}/{UNIT} of the reference")


def check_entailment(work: Path) -> bool:
    reference, build, mixer = EntailmentReference(), work / "optimised", random.Random(2)
    parts = [*"".join(TEXTS[:12]), "'s", "'ll", "  ", "\n\n"]
    mixtures = ["".join(mixer.choices(parts, k=length % 200)) for length in range(2000)]
    pairs = [(text, SHORT) for text in TEXTS[:13] + mixtures]
    ours = run(build, ["tokens"], pairs)
    both = zip(pairs, ours, strict=True)
    wrong = [pair for pair, line in both if json.loads(line) != reference.tokens(*pair)]
    claim = f"{len(wrong)} of {len(pairs)} pairs differ from the reference's tokens {wrong[:1]!a}"
    checks = [report(not wrong, claim), recorded("pair tokens", ours, build.name)]
    for name in ["native", "optimised"]:
        for instructions in run(build, [], []):
            ours = run(work / name, [instructions], PAIRS)
            checks.append(recorded("chances", ours, f"{name}, {instructions}"))
    worst = max(
        abs(own - theirs)
        for pair, line in zip(PAIRS, ours, strict=True)
        for own, theirs in zip(json.loads(line), reference.chances(*pair), strict=True)
    )
    claim = f"chances are within {worst:.1f} millionths of the reference"
    return report(worst < CHANCE_TOLERANCE, claim) and all(checks)


def measure_speed(build: Path, reference: Reference) -> None:
    def seconds(arguments: list[str], texts: list[str]) -> float:
        before = os.times()
        run(build, arguments, texts)
        after = os.times()
        user = after.children_user - before.children_user
        return user + after.children_system - before.children_system

    opening = sum(seconds(["tokens"], []) for _ in range(10)) / 10
    print(f"CPU time to open: {opening * 1000:.0f} ms. Texts per CPU second, on one thread:")
    for text, count in [(SENTENCE, 400), (SENTENCE * 5, 100), (TEXTS[-1], 40)]:
        start = time.process_time()
        for _ in range(count):
            reference.vector(text)
        rates = [f"onnxruntime {count / (time.process_time() - start):.1f}"]
        for name in run(build, [], []):
            rates.append(f"{name} {count / (seconds([name], [text] * count) - opening):.1f}")
        print(f"{len(reference.tokens(text)):4} tokens:", ", ".join(rates))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the folder with the three builds")
    parser.add_argument("--speed", action="store_true", help="measure speed instead")
    arguments = parser.parse_args()
    build, reference = arguments.work / "optimised", Reference()
    if arguments.speed:
        measure_speed(build, reference)
    elif not (
        check_tokens(build, reference)
        & check_vectors(build, reference)
        & check_bits(arguments.work)
        & check_entailment(arguments.work)
    ):
        sys.exit(1)


if __name__ == "__main__":
    main()
