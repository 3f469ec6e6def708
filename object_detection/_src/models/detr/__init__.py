"""DETR: a backbone, and a transformer whose queries each find one object."""
