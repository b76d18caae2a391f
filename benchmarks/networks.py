"""The networks that spokert is measured and checked on, as ONNX files in the user's cache.

`python benchmarks/networks.py [NAME]...` fetches or makes them, and prints their paths.
"""

import math
import multiprocessing
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import deployed
import numpy as np
import platformdirs
from deployed import Feed

CACHE = platformdirs.user_cache_path("spokert") / "networks"
IMAGE = (3, 224, 224)
VOCABULARY = 30522


@dataclass(frozen=True)
class Network:
    name: str
    write: Callable[[Path], None]
    feed: Callable[..., Feed]
    """Seeded inputs. It takes `batch`, and for text `length`, where the model has them dynamic."""
    tolerance: float = 1e-4
    """How far two runtimes' outputs may differ, as a share of the largest element."""
    exact_twin: str = ""
    """The network whose outputs to expect, if this one lets onnxruntime be less exact."""

    def path(self) -> Path:
        """The model's file. Another process writes it, so that torch never loads in this one."""
        path = CACHE / f"{self.name}.onnx"
        if not path.exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_suffix(".part")
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                pool.submit(self.write, unfinished).result()
            unfinished.replace(path)
        return path


def images(batch: int = 1) -> Feed:
    return {"image": np.random.default_rng(0).standard_normal((batch, *IMAGE), np.float32)}


def tokens(batch: int = 1, length: int = 128) -> Feed:
    """The first sentence fills the length, and each later one has more padding."""
    ids = np.random.default_rng(0).integers(0, VOCABULARY, (batch, length))
    lengths = np.linspace(length, length // 2, batch)[:, np.newaxis]
    mask = (np.arange(length) < lengths).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def _download(repository: str, path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, "onnx/model.onnx"), path)


def _export(classifier: Any, path: Path) -> None:
    import torch

    torch.onnx.export(
        classifier.eval(),
        (torch.zeros(1, *IMAGE),),
        path,
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
        dynamo=False,
    )


def _export_trained(repository: str, path: Path) -> None:
    from transformers import AutoModelForImageClassification

    _export(AutoModelForImageClassification.from_pretrained(repository), path)


def _export_random(model_type: str, path: Path, **settings: object) -> None:
    import torch
    from transformers import AutoConfig, AutoModelForImageClassification

    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, num_labels=1000, **settings)
    classifier = AutoModelForImageClassification.from_config(config)
    for layer in classifier.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            torch.nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        elif isinstance(layer, torch.nn.BatchNorm2d | torch.nn.LayerNorm):
            torch.nn.init.uniform_(layer.weight, 0.3, 0.7)
            layer.momentum = 1.0
        if getattr(layer, "bias", None) is not None:
            torch.nn.init.normal_(layer.bias, 0.2, 0.2)
    # One batch in training mode gives each batch norm the statistics of what reaches it.
    with torch.no_grad():
        classifier.train()(torch.randn(2, *IMAGE))
    _export(classifier, path)


def _random_weight(reader: Any, name: str, shape: tuple[int, ...], rng: Any) -> np.ndarray:
    """Values that keep the activations' scale from one layer to the next."""
    role = (reader.op_type, list(reader.input).index(name))
    if role in {("Conv", 1), ("Gemm", 1)}:
        deviation = math.sqrt(2 / math.prod(shape[1:]))
        weight = rng.standard_normal(shape, np.float32) * np.float32(deviation)
        return weight - weight.mean(tuple(range(1, len(shape))), keepdims=True) / 2
    if role in {("BatchNormalization", 1), ("Mul", 1)}:
        return rng.uniform(0.75, 1.05, shape).astype(np.float32)
    if role == ("BatchNormalization", 4):
        return rng.uniform(0.8, 1.2, shape).astype(np.float32)
    return rng.normal(0, 0.1, shape).astype(np.float32)


def _randomise_light(name: str, path: Path) -> None:
    """onnx's light networks fill each weight with one number, which would hide a wrong result."""
    import onnx
    from onnx import numpy_helper

    model = onnx.load(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx")
    graph, rng = model.graph, np.random.default_rng(0)
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    [image] = (value for value in graph.input if value.name not in stored)
    shapes = {name: array.shape for name, array in stored.items() if array.dtype == np.float32}
    nodes, readers = [], {}
    for node in reversed(graph.node):
        if node.op_type == "ConstantOfShape":
            shapes[node.output[0]] = tuple(stored.pop(node.input[0]))
            continue
        node.input[:] = ["image" if each == image.name else each for each in node.input]
        nodes.insert(0, node)
        readers |= dict.fromkeys(node.input, node)

    for weight, shape in shapes.items():
        value, used_shape = weight, shape
        while value in readers and readers[value].op_type in ("Reshape", "Unsqueeze"):
            view = readers[value]
            value = view.output[0]
            used_shape = tuple(stored[view.input[1]]) if view.op_type == "Reshape" else used_shape
        if value in readers:
            stored[weight] = _random_weight(readers[value], value, used_shape, rng).reshape(shape)

    image.name = "image"
    weights = [numpy_helper.from_array(stored[name], name) for name in stored if name in readers]
    graph = onnx.helper.make_graph(nodes, name, [image], graph.output, weights)
    onnx.save(onnx.helper.make_model(graph, ir_version=4, opset_imports=model.opset_import), path)


_LIGHT = {
    "vgg19": "vgg19",
    "alexnet": "bvlc_alexnet",
    "densenet121": "densenet121",
    "inception_v1": "inception_v1",
    "inception_v2": "inception_v2",
    "resnet50_caffe2": "resnet50",
    "shufflenet": "shufflenet",
    "squeezenet": "squeezenet",
    "zfnet512": "zfnet512",
}
_EFFICIENTNET_B0 = {"width_coefficient": 1.0, "depth_coefficient": 1.0, "hidden_dim": 1280}

# Thirty layers that attend to a random cache magnify rounding errors.
_DEEP, _ROUNDED_TO_15_BITS = 1e-3, 2e-2
_RESNET = Network("resnet50", partial(_export_trained, "microsoft/resnet-50"), images)
_MINILM = Network("minilm", partial(_download, "Xenova/all-MiniLM-L6-v2"), tokens)
_SMOLLM = Network(
    "smollm2", deployed.export_decoder, partial(deployed.decoder_step, cached=2048), _DEEP
)
# A last bit decides which way an activation rounds, and later layers spread that step.
_REQUANTIZED = 0.1


def _quantize(name: str, path: Path, *, per_channel: bool = False) -> None:
    deployed.quantize_statically(NETWORKS[name].path(), [images(4)], path, per_channel=per_channel)


NETWORKS = {
    network.name: network
    for network in (
        Network(
            "minilm_int8",
            partial(deployed.quantize_dynamically, _MINILM.path),
            tokens,
            _REQUANTIZED,
        ),
        *(
            Network(name, write, images, _REQUANTIZED)
            for name, write in (
                ("resnet50_int8", partial(_quantize, "resnet50")),
                ("resnet50_int8_per_channel", partial(_quantize, "resnet50", per_channel=True)),
                ("mobilenet_v2_int8", partial(_quantize, "mobilenet_v2")),
            )
        ),
        Network(
            "smollm2_q4",
            partial(deployed.quantize_to_4_bits, _SMOLLM.path, None),
            deployed.decoder_step,
            _DEEP,
        ),
        Network(
            "smollm2_q4_level4",
            partial(deployed.quantize_to_4_bits, _SMOLLM.path, 4),
            deployed.decoder_step,
            _ROUNDED_TO_15_BITS,
            exact_twin="smollm2_q4",
        ),
        _SMOLLM,
        Network("loop", deployed.write_loop, deployed.state),
        Network("forest", deployed.write_forest, deployed.samples),
        Network("svm", deployed.write_svm, deployed.samples),
        Network("forest_one_row", deployed.write_forest, partial(deployed.samples, 1)),
        _RESNET,
        _MINILM,
        *(Network(name, partial(_randomise_light, own), images) for name, own in _LIGHT.items()),
        Network("mobilenet_v2", partial(_export_random, "mobilenet_v2"), images),
        Network(
            "efficientnet_b0", partial(_export_random, "efficientnet", **_EFFICIENTNET_B0), images
        ),
        Network(
            "convnext_tiny",
            partial(_export_random, "convnext", layer_scale_init_value=0.3),
            images,
        ),
    )
}

if __name__ == "__main__":
    for each in sys.argv[1:] or NETWORKS:
        print(NETWORKS[each].path(), flush=True)
