"""The latency of spokert's CUDA provider beside PyTorch's, on the same weights and the same GPU.

It needs an installed CUDA wheel, PyTorch and a GPU, and neither a network nor a compiler. The
models have the layers of ResNet-50, VGG-19 and MiniLM, with random weights.
"""

import argparse
import io
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

import spokert


def normalised(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.path = nn.Sequential(
            *(normalised(inputs, width, 1), nn.ReLU()),
            *(normalised(width, width, 3, stride), nn.ReLU()),
            normalised(width, 4 * width, 1),
        )
        same = inputs == 4 * width
        self.shortcut = nn.Identity() if same else normalised(inputs, 4 * width, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.path(x) + self.shortcut(x))


def resnet50() -> nn.Module:
    layers, inputs = [normalised(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            layers.append(Bottleneck(inputs, width, 2 if block == 0 and width > 64 else 1))
            inputs = 4 * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000))


def vgg19() -> nn.Module:
    layers: list[nn.Module] = []
    inputs = 3
    for width, count in ((64, 2), (128, 2), (256, 4), (512, 4), (512, 4)):
        for _ in range(count):
            layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU()]
            nn.init.kaiming_normal_(layers[-2].weight)
            inputs = width
        layers.append(nn.MaxPool2d(2))
    layers += [nn.Flatten(), nn.Linear(inputs * 49, 4096), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(4096, 4096), nn.ReLU(), nn.Linear(4096, 1000))


class Encoder(nn.Module):
    WIDTH, HEADS = 384, 12

    def __init__(self) -> None:
        super().__init__()
        width = self.WIDTH
        self.attention = nn.ModuleList(nn.Linear(width, width) for _ in range(4))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.feed = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        *projections, merge = self.attention
        heads = (each(x).unflatten(-1, (self.HEADS, -1)).transpose(1, 2) for each in projections)
        attended = nn.functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        x = self.norms[0](x + merge(attended))
        return self.norms[1](x + self.feed(x))


NETWORKS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "resnet50": (resnet50, (3, 224, 224)),
    "vgg19": (vgg19, (3, 224, 224)),
    "encoder": (lambda: nn.Sequential(*(Encoder() for _ in range(6))), (128, Encoder.WIDTH)),
}


def milliseconds(runs: list[Callable[[], object]], repeats: int) -> list[float]:
    """The median of each, taking turns."""
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(repeats):
        for run, own in zip(runs, times, strict=True):
            start = time.perf_counter()
            run()
            own.append(time.perf_counter() - start)
    return [1e3 * statistics.median(own) for own in times]


def compare(name: str, dtype: torch.dtype, batch: int, device: str, repeats: int) -> str:
    """Both start from an array on the host, and end with one."""
    make, shape = NETWORKS[name]
    torch.manual_seed(0)
    module, x = make().eval().to(device, dtype), torch.randn(batch, *shape).to(dtype)
    model = io.BytesIO()
    torch.onnx.export(module, (x.to(device),), model, input_names=["x"], dynamo=False)
    provider = f"{device.upper()}ExecutionProvider"
    session = spokert.InferenceSession(model.getvalue(), providers=[provider])
    runs = [
        lambda: session.run(None, {"x": x.numpy()})[0],
        lambda: module(x.to(device)).cpu().numpy(),
    ]
    with torch.inference_mode():
        ours, theirs = (np.float32(run()) for run in runs)
        mine, peers = milliseconds(runs, repeats)
    error = np.abs(ours - theirs).max() / np.abs(theirs).max()
    return f"| {name} | {dtype} | {batch} | {mine:.2f} | {peers:.2f} | {error:.0e} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", choices=NETWORKS, action="append")
    parser.add_argument("--batch", type=int, action="append", help="default: 1 and 16")
    parser.add_argument("--repeats", type=int, default=50)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    arguments = parser.parse_args()
    on_gpu = arguments.device == "cuda"
    if on_gpu and not torch.cuda.is_available():
        sys.exit("PyTorch sees no GPU. `--device cpu` compares the two on the CPU instead")
    # spokert's float32 products keep every bit, so PyTorch's must too.
    torch.backends.cudnn.allow_tf32 = False
    print(f"{torch.cuda.get_device_name() if on_gpu else 'CPU'}, PyTorch {torch.__version__}\n")
    print("| Network | Type | Batch | spokert, ms | PyTorch, ms | Relative difference |")
    print("|---|---|---|---|---|---|")
    for name in arguments.network or NETWORKS:
        for dtype in (torch.float32, torch.float16) if on_gpu else (torch.float32,):
            for batch in arguments.batch or (1, 16):
                print(compare(name, dtype, batch, arguments.device, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
