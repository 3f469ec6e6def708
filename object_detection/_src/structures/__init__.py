"""The NumPy containers of an image's objects, and the geometry that applies to them."""
