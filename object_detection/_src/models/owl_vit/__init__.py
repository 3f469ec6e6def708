"""The OWL-ViT detector: an open-vocabulary vision transformer whose classes are given as text."""
