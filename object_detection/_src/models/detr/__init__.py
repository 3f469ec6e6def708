"""The DETR detector: a backbone, and a transformer whose queries each detect one object."""
