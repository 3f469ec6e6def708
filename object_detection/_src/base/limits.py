"""Size limits on input, far above real use, so that a wrong or hostile file fails quickly."""

TEXT_FILE_BYTES = 8 * 2**20  # A config or a label map. A map of 22,000 classes takes 1 MB.
ANNOTATION_FILE_BYTES = 2 * 2**30  # COCO's annotations take a quarter of this.
NESTING_DEPTH = 32  # Of blocks in a config. The schema's deepest message is at depth 9.
RECORD_BYTES = 512 * 2**20
IMAGE_PIXELS = 150_000_000
OBJECTS_PER_IMAGE = 20_000
UNPACKED_BYTES = 16 * 2**30  # The checkpoints in one archive, or one GZIP file of records.
CLASSES = 100_000
SHARDS = 99_999  # Shard file names have five digits.
KEYPOINTS = 1000  # Distinct keypoint names in one data set.
