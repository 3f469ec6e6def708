"""Trains a PyTorch baseline. The arguments are NETWORK BATCH HEIGHT WIDTH CLASSES STEPS.

CUDA is used if it is available. The baseline gets plain PyTorch's usual optimizations:
channels-last layout, a fused optimizer, float16 on a GPU, and batches that are already on the
device. Set AUTOCAST=bfloat16 to train in bfloat16 on a CPU.
"""

import json
import os
import statistics
import sys
import time

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

_OBJECTS = 3  # In each image.
_WARM_UP_STEPS = 3


def _block(width: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU()
    )


class Small(nn.Module):
    """A PyTorch copy of the network of this package's `small` model, for timing only.

    `forward` returns a dummy loss, which needs no labels and no target assignment.
    """

    def __init__(self, classes: int, width: int = 96) -> None:
        super().__init__()
        self.backbone = timm.create_model("resnet18", features_only=True, out_indices=(2, 3, 4))
        channels = self.backbone.feature_info.channels()
        self.projections = nn.ModuleList(nn.Conv2d(inputs, width, 1) for inputs in channels)
        self.smoothing = nn.ModuleList(_block(width) for _ in channels[1:])
        self.tower = nn.Sequential(_block(width), _block(width))
        self.boxes, self.logits = (nn.Conv2d(width, n, 3, padding=1) for n in (4, classes))

    def forward(self, images: Tensor) -> Tensor:
        maps = [
            project(x) for project, x in zip(self.projections, self.backbone(images), strict=True)
        ]
        for level in (1, 0):
            above = functional.interpolate(maps[level + 1], maps[level].shape[2:])
            maps[level] = self.smoothing[level](maps[level] + above)
        return sum(
            self.boxes(top).abs().mean() + functional.softplus(self.logits(top)).mean()
            for top in map(self.tower, maps)
        )


class Detr(nn.Module):
    """The DETR model of the `transformers` library. `forward` returns its loss on random boxes.

    The loss is computed for every decoder layer, as it is in this package's DETR.
    """

    def __init__(self, classes: int) -> None:
        import transformers

        super().__init__()
        config = transformers.DetrConfig(num_labels=classes, auxiliary_loss=True, dropout=0.0)
        self.model = transformers.DetrForObjectDetection(config)
        for name, weights in self.model.model.backbone.named_parameters():
            weights.requires_grad_(any(f"layer{stage}" in name for stage in (2, 3, 4)))

    def forward(self, images: Tensor) -> Tensor:
        boxes = 0.25 + torch.rand(len(images), _OBJECTS, 4, device=images.device) / 2
        classes = torch.zeros(_OBJECTS, dtype=torch.long, device=images.device)
        return self.model(
            images, labels=[{"class_labels": classes, "boxes": x} for x in boxes]
        ).loss


def main(name: str, batch: int, height: int, width: int, classes: int, steps: int) -> None:
    has_cuda = torch.backends.cudnn.benchmark = torch.cuda.is_available()
    device = "cuda" if has_cuda else "cpu"
    layout = {"memory_format": torch.channels_last}
    model = {"small": Small, "detr": Detr}[name](classes).to(device, **layout).train()
    images = torch.randn(batch, 3, height, width).to(device, **layout)
    weights = [x for x in model.parameters() if x.requires_grad]
    kind = torch.optim.AdamW if name == "detr" else torch.optim.Adam
    optimizer = kind(weights, 1e-5, fused=True)
    scaler = torch.GradScaler(enabled=has_cuda)
    uses_bfloat16 = os.environ.get("AUTOCAST") == "bfloat16"
    dtype = torch.bfloat16 if uses_bfloat16 else torch.float16
    seconds = []
    for step in range(1, steps + 1):
        started = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast(device, dtype, enabled=has_cuda or uses_bfloat16):
            loss = model(images)
        scaler.scale(loss).backward()
        if name == "detr":
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(weights, 0.1)
        scaler.step(optimizer)
        scaler.update()
        print(f"Step {step}  loss {loss.item():.4g}", flush=True)
        seconds.append(time.perf_counter() - started)
    figures = {
        "weights": sum(x.numel() for x in weights),
        "step": statistics.median(seconds[_WARM_UP_STEPS:]),
        "device_bytes": torch.cuda.max_memory_allocated() if has_cuda else None,
    }
    print(json.dumps(figures), flush=True)


main(sys.argv[1], *map(int, sys.argv[2:]))
