"""OWL-ViT: a vision transformer that finds what words name."""
