"""Saves the outputs of `transformers`' models, for `tests/models/test_published.py`.

Run it as a module, in an environment with torch, torchvision, timm, scipy and transformers.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
import transformers

from tools.reference import generated

OUT = Path(__file__).parents[2] / "tests" / "models" / "published"
KEPT = ("num_points_scale", "decoder.up", "reg_scale", "num_batches_tracked")  # Not generated.


def pixels(count, height, width, mean=0.0, stddev=1.0):
    images = (generated.images(count, height, width) - np.array(mean)) / np.array(stddev)
    return torch.tensor(images.transpose(0, 3, 1, 2), dtype=torch.float32)


def outputs_of(result):
    return {"logits": result.logits.detach().numpy(), "boxes": result.pred_boxes.detach().numpy()}


def detr():
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
    return outputs_of(model(pixels(1, 330, 420, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))))


def owl_vit():
    name = "google/owlvit-base-patch32"
    model = transformers.OwlViTForObjectDetection.from_pretrained(name).eval()
    texts = [f"a photo of a {word.replace('_', ' ')}" for word in generated.WORDS]
    tokenizer = transformers.CLIPTokenizer.from_pretrained(name)
    tokens = tokenizer(texts, padding="max_length", max_length=16, return_tensors="pt")
    statistics = transformers.image_utils.OPENAI_CLIP_MEAN, transformers.image_utils.OPENAI_CLIP_STD
    return outputs_of(model(pixel_values=pixels(1, 768, 768, *statistics), **tokens))


def mobilenet_v3():
    import timm

    model = timm.create_model("hf-hub:timm/mobilenetv3_large_100.ra_in1k", pretrained=True).eval()
    images = pixels(1, 64, 96, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    features = model.blocks[:6](model.bn1(model.conv_stem(images)))
    return {"level_5": features.detach().numpy().transpose(0, 2, 3, 1)}


def d_fine_config(size):
    stem, hidden, outputs, units, layers = {
        "nano": ([16, 16], [16, 32, 64, 128], [64, 256, 512, 1024], [1, 1, 2, 1], 3),
        "small": ([16, 16], [16, 32, 64, 128], [64, 256, 512, 1024], [1, 1, 2, 1], 3),
        "medium": ([24, 32], [32, 64, 128, 256], [96, 384, 768, 1536], [1, 1, 3, 1], 4),
        "large": ([32, 48], [48, 96, 192, 384], [128, 512, 1024, 2048], [1, 1, 3, 1], 6),
        "xlarge": ([32, 64], [64, 128, 256, 512], [128, 512, 1024, 2048], [1, 2, 5, 2], 6),
    }[size]
    first = 2 if size == "nano" else 1
    backbone = transformers.HGNetV2Config(
        stem_channels=[3, *stem],
        stage_in_channels=[stem[1], *outputs[:3]],
        stage_mid_channels=hidden,
        stage_out_channels=outputs,
        hidden_sizes=outputs,
        stage_num_blocks=units,
        stage_numb_of_layers=[layers] * 4,
        use_learnable_affine_block=layers < 6,
        out_indices=list(range(first + 1, 5)),
    )
    own = {
        "nano": {
            "encoder_hidden_dim": 128,
            "d_model": 128,
            "decoder_in_channels": [128, 128],
            "encoder_ffn_dim": 512,
            "decoder_ffn_dim": 512,
            "decoder_n_points": [6, 6],
            "feat_strides": [16, 32],
            "encode_proj_layers": [1],
            "num_feature_levels": 2,
            "hidden_expansion": 0.34,
            "depth_mult": 0.5,
            "decoder_layers": 3,
        },
        "small": {"hidden_expansion": 0.5, "depth_mult": 0.34, "decoder_layers": 3},
        "medium": {"depth_mult": 0.67, "decoder_layers": 4},
        "large": {},
        "xlarge": {
            "encoder_hidden_dim": 384,
            "encoder_ffn_dim": 2048,
            "reg_scale": 8.0,
            "decoder_in_channels": [384] * 3,
        },
    }[size]
    shared = {
        "num_labels": 80,
        "encoder_in_channels": outputs[first:],
        "decoder_n_points": [3, 6, 3],
    }
    return transformers.DFineConfig(backbone_config=backbone, **shared | own)


def d_fine(size):
    """Returns the outputs of `transformers`' D-FINE, with generated weights.

    The weights go through a checkpoint file, so that their names are those used in the published
    checkpoint files.
    """
    with tempfile.TemporaryDirectory() as folder:
        transformers.DFineForObjectDetection(d_fine_config(size)).save_pretrained(folder)
        weights = safetensors.numpy.load_file(path := f"{folder}/model.safetensors")
        kept = {key: value for key, value in weights.items() if key.endswith(KEPT)}
        shapes = {key: value.shape for key, value in weights.items() if key not in kept}
        weights = kept | {key: generated.weight(key, shape) for key, shape in shapes.items()}
        safetensors.numpy.save_file(weights, path, {"format": "pt"})
        model = transformers.DFineForObjectDetection.from_pretrained(folder).eval()
    outputs = outputs_of(model(pixels(1, 320, 320)))
    results = {
        "boxes": outputs["boxes"],
        "logits": outputs["logits"][..., ::16],
        "shapes": json.dumps(shapes).encode(),
        "kept": json.dumps({key: value.tolist() for key, value in kept.items()}).encode(),
    }
    return results | d_fine_training(model) if size == "nano" else results


def d_fine_training(model):
    """Returns the results of a D-FINE training step in `transformers`.

    Denoising is off, because `transformers` and this package draw different random numbers.
    """
    model.train().config.num_denoising = 0
    labels = [
        {"class_labels": torch.tensor(classes), "boxes": torch.tensor(boxes)}
        for classes, boxes in zip(generated.CLASSES, generated.CENTER_BOXES, strict=True)
    ]
    result = model(pixels(2, 320, 320), labels=labels)
    result.loss.backward()
    gradients = {
        key: generated.sketch(value.grad.numpy()).tolist()
        for key, value in model.named_parameters()
        if value.grad is not None
    }
    losses = {key: value.item() for key, value in result.loss_dict.items()}
    return {"losses": json.dumps(losses).encode(), "gradients": json.dumps(gradients).encode()}


def main():
    OUT.mkdir(exist_ok=True)
    for size in ("nano", "small", "medium", "large", "xlarge"):
        np.savez_compressed(OUT / f"dfine-{size}.npz", **d_fine(size))
    for case in (detr, owl_vit, mobilenet_v3):
        np.savez_compressed(OUT / f"{case.__name__}.npz", **case())


if __name__ == "__main__":
    main()
