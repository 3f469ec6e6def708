"""Bounds on input, far above real use, so that a wrong or hostile file is refused quickly."""

TEXT_FILE_BYTES = 8 * 2**20  # A config or a label map. One of 22,000 classes takes 1 MB.
ANNOTATION_FILE_BYTES = 2 * 2**30  # All of COCO takes a quarter of that.
NESTING_DEPTH = 32  # The schema's deepest message is at 9.
RECORD_BYTES = 512 * 2**20
IMAGE_PIXELS = 150_000_000
OBJECTS_PER_IMAGE = 20_000
UNPACKED_BYTES = 16 * 2**30  # The checkpoints in one archive, or one GZIP file of records.
CLASSES = 100_000
SHARDS = 99_999  # Their names have five digits.
KEYPOINTS = 1000  # Different names in a data set.
