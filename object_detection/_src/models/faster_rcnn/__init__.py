"""Two-stage detectors: Faster R-CNN, Mask R-CNN and R-FCN.

In tensor shapes, R counts an image's regions of interest (RoIs). An argument named `frame` is
float32 [4]: the padded images' height, width, height, width, which scales boxes to pixels.
"""
