"""Lists the backbones that work with every detector and have pretrained weights on a model hub."""

from slim import mobilenet_v3
from slim.backbone import BackboneSpec
from slim.resnet import timm_resnet

BACKBONES: dict[str, BackboneSpec] = {
    "resnet18": timm_resnet(18),
    "resnet34": timm_resnet(34),
    "resnet50": timm_resnet(50),
    "resnet101": timm_resnet(101),
    "resnet152": timm_resnet(152),
    "mobilenetv3_large": mobilenet_v3.LARGE,
}
