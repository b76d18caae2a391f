"""Writes the kinds of model that run on CPUs in production: quantised, decoding and classical."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

Feed = dict[str, np.ndarray]

DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
LAYERS, CACHE_HEADS, HEAD_SIZE, DECODER_VOCABULARY = 30, 3, 64, 49152
CACHES = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]
FEATURES, HIDDEN, TRIPS = 30, 800, 50


def decoder_step(batch: int = 1, length: int = 1, cached: int = 128) -> Feed:
    rng = np.random.default_rng(0)
    shape = (batch, CACHE_HEADS, cached, HEAD_SIZE)
    return {
        "input_ids": rng.integers(0, DECODER_VOCABULARY, (batch, length)),
        "attention_mask": np.ones((batch, cached + length), np.int64),
        "position_ids": np.tile(np.arange(cached, cached + length), (batch, 1)),
        **{f"past_key_values.{name}": rng.standard_normal(shape, np.float32) for name in CACHES},
    }


def samples(batch: int = 1000) -> Feed:
    return {"x": np.random.default_rng(1).standard_normal((batch, FEATURES), np.float32)}


def state() -> Feed:
    return {"x": np.random.default_rng(1).standard_normal((1, HIDDEN), np.float32)}


def export_decoder(path: Path) -> None:
    """With the inputs and outputs that Optimum gives a decoder."""
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    class Step(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = AutoModelForCausalLM.from_pretrained(DECODER, dtype=torch.float32)

        def forward(self, ids: Any, mask: Any, positions: Any, *past: Any) -> tuple[Any, ...]:
            cache = DynamicCache()
            for layer in range(LAYERS):
                cache.update(past[2 * layer], past[2 * layer + 1], layer)
            is_seen = (torch.arange(mask.shape[1]) <= positions[..., None]) & (mask[:, None] != 0)
            bias = torch.where(is_seen[:, None], 0.0, torch.finfo(torch.float32).min)
            logits = self.model(ids, bias, positions, cache).logits
            return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    feed = decoder_step(2, 3, 5)
    axes = {name: {0: "batch", 1: "length"} for name in ("input_ids", "position_ids", "logits")}
    axes["attention_mask"] = {0: "batch", 1: "total"}
    axes |= {f"past_key_values.{name}": {0: "batch", 2: "cached"} for name in CACHES}
    axes |= {f"present.{name}": {0: "batch", 2: "total"} for name in CACHES}
    torch.onnx.export(
        Step().eval(),
        tuple(map(torch.from_numpy, feed.values())),
        path,
        input_names=list(feed),
        output_names=["logits", *(f"present.{name}" for name in CACHES)],
        dynamic_axes=axes,
        dynamo=False,
    )


def quantize_dynamically(source: Callable[[], Path], path: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    # With all eight bits, onnxruntime's sums saturate on AVX2, and could not check spokert's.
    quantize_dynamic(source(), path, per_channel=True, reduce_range=True)


def quantize_statically(
    source: Path, feeds: Iterable[Feed], path: Path, *, per_channel: bool
) -> None:
    """In the QDQ format, with the uint8 activations for which onnxruntime is fastest on x86-64."""
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
    from onnxruntime.quantization.shape_inference import quant_pre_process

    remaining = iter(feeds)

    class Reader(CalibrationDataReader):
        def get_next(self) -> Feed | None:
            return next(remaining, None)

    with tempfile.TemporaryDirectory() as directory:
        prepared = Path(directory, "model.onnx")
        quant_pre_process(source, prepared, skip_symbolic_shape=True)
        quantize_static(
            prepared, path, Reader(), per_channel=per_channel, activation_type=QuantType.QUInt8
        )


def quantize_to_4_bits(source: Callable[[], Path], accuracy_level: int | None, path: Path) -> None:
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(
        onnx.load(source()), block_size=32, is_symmetric=True, accuracy_level=accuracy_level
    )
    quantizer.process()
    path.write_bytes(quantizer.model.model.SerializeToString())


def write_loop(path: Path) -> None:
    """A recurrent layer as tf2onnx writes it: the Loop carries the weights, unchanged."""
    import onnx
    import onnx.parser

    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 17]>
        recurrent (float[1, {HIDDEN}] x) => (float[1, {HIDDEN}] y) {{
            trips = Constant<value = int64 {{{TRIPS}}}>()
            yes = Constant<value = bool {{1}}>()
            y, last = Loop(trips, yes, x, weights) <body = step (
                int64 i, bool go, float[1, {HIDDEN}] h, float[{HIDDEN}, {HIDDEN}] w
            ) => (bool go2, float[1, {HIDDEN}] h2, float[{HIDDEN}, {HIDDEN}] w2) {{
                go2 = Identity(go)
                product = MatMul(h, w)
                h2 = Tanh(product)
                w2 = Identity(w)
            }}>
        }}""")
    weights = np.random.default_rng(0).normal(0, 0.03, (HIDDEN, HIDDEN)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    path.write_bytes(model.SerializeToString())


def write_forest(path: Path) -> None:
    from sklearn.ensemble import RandomForestClassifier

    _write_classifier(RandomForestClassifier(random_state=0), path)


def write_svm(path: Path) -> None:
    from sklearn.svm import SVC

    _write_classifier(SVC(), path)


def _write_classifier(classifier: Any, path: Path) -> None:
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import FloatTensorType
    from sklearn.datasets import make_classification

    x, labels = make_classification(3000, FEATURES, n_informative=10, n_classes=3, random_state=0)
    model = to_onnx(
        classifier.fit(x, labels), initial_types=[("x", FloatTensorType([None, FEATURES]))]
    )
    path.write_bytes(model.SerializeToString())
