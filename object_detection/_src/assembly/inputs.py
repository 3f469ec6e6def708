"""Opens and checks the label maps and TFRecord files that a config's input readers refer to."""

from dataclasses import dataclass, field

from object_detection._src.assembly.job import Job
from object_detection._src.assembly.locations import resolve
from object_detection._src.base import files, paths
from object_detection._src.base.findings import Findings
from object_detection._src.base.machine import cores, host_bytes
from object_detection._src.base.progress import Counter
from object_detection._src.checks import data as data_checks
from object_detection._src.checks import labels
from object_detection._src.checks.records import check_records
from object_detection._src.config.label_map import LabelMap, read_label_map
from object_detection._src.data.records.examples import ExampleParser, MaskType
from object_detection._src.data.records.summary import Summary
from object_detection._src.loader.source_builder import ReaderRecords, build_records, mask_type_of
from object_detection.protos.input_reader_pb2 import InputReader

_MAX_CACHE_BYTES = 256 * 2**20
_BYTES_PER_DECODED_PIXEL = 40  # The peak during augmentation: uint8, and three float32 copies.


def cache_bytes() -> int:
    """Returns the memory limit, in bytes, of the cache of decoded training images."""
    return min(_MAX_CACHE_BYTES, host_bytes() // 32)


def decoding_workers(summary: Summary) -> int:
    """Returns how many images to decode in parallel, using at most 1/8 of the host's memory."""
    bytes_per_image = _BYTES_PER_DECODED_PIXEL * max(summary.most_pixels, 1)
    return max(1, min(cores(), host_bytes() // 8 // bytes_per_image))


@dataclass(frozen=True)
class CheckedInput:
    """A data set that has been opened and validated: its TFRecords and their summary statistics."""

    name: str  # "train", or an evaluation reader's name, or else its index.
    data: ReaderRecords
    summary: Summary


@dataclass
class JobInputs:
    """Holds the label maps, the training set and the evaluation sets that a job's config names.

    They are empty until `open` is called. `open` also corrects mistyped paths in the config, where
    the intended path is clear.
    """

    job: Job
    findings: Findings
    detector: data_checks.Capabilities | None  # None if the config's model has mistakes.
    # By path. A label map that cannot be read is None.
    label_maps: dict[str, LabelMap | None] = field(default_factory=dict)
    training: CheckedInput | None = None
    evaluation: list[CheckedInput] = field(default_factory=list)

    @property
    def label_map(self) -> LabelMap | None:
        """The first label map that could be read, or None."""
        return next(filter(None, self.label_maps.values()), None)

    @property
    def class_names(self) -> dict[int, str]:
        """The class names by id. Without a label map, each name is the id as text."""
        config = self.job.pipeline.config
        if self.label_map is None:
            return {id_: str(id_) for id_ in range(1, self._num_classes + 1)}
        # Display names are used unless a reader explicitly sets `use_display_name: false`.
        readers = [config.train_input_reader, *config.eval_input_reader]
        refuses_display_names = any(
            reader.HasField("use_display_name") and not reader.use_display_name
            for reader in readers
        )
        return self.label_map.names(display=not refuses_display_names)

    @property
    def _num_classes(self) -> int:
        model = self.job.pipeline.config.model
        block = getattr(model, model.WhichOneof("model") or "", None)
        return getattr(block, "num_classes", 0)

    def open(self) -> None:
        """Opens the training and evaluation data that the job needs.

        An input reader with an error is skipped, and the error is added to `self.findings`.
        """
        if self.job.trains:
            self._open_training()
        if self.job.evaluates:
            self._open_evaluation()

    def _open_training(self) -> None:
        reader = self.job.pipeline.config.train_input_reader
        found = self._open(
            reader, block="train_input_reader", title="training data", is_training=True
        )
        if not found:
            return
        data, summary = found
        data.source.cache_bytes = cache_bytes()
        self.training = CheckedInput("train", data, summary)
        if self.label_map:
            data_checks.check_classes_have_boxes(summary, self.class_names, self.findings)
        data_checks.check_crowds(summary, self.findings)

    def _open_evaluation(self) -> None:
        """Opens the data of each `eval_input_reader` in the config.

        If `job.eval_training_data_every` is n, every nth training record forms an evaluation set
        too. A job that does not train then evaluates on that set alone.
        """
        job = self.job
        config = self.job.pipeline.config
        if job.trains or not job.eval_training_data_every:
            for index, reader in enumerate(config.eval_input_reader):
                self._add_evaluation(
                    reader, block=f"eval_input_reader[{index}]", name=reader.name or str(index)
                )
            if not config.eval_input_reader:
                problem = (
                    f"{job.pipeline.path} has no eval_input_reader, so nothing is evaluated. "
                    "To evaluate, add one that names the validation TFRecords."
                )
                if job.trains:
                    self.findings.warn(problem)
                else:
                    self.findings.error(problem)
        if job.eval_training_data_every:
            reader = InputReader()
            reader.CopyFrom(config.train_input_reader)
            reader.sample_1_of_n_examples = job.eval_training_data_every
            self._add_evaluation(reader, block="train_input_reader", name="training_data")

    def _add_evaluation(self, reader: InputReader, *, block: str, name: str) -> None:
        """Opens and checks an input reader's TFRecords, and appends them to `self.evaluation`.

        `name` is the evaluation set's name. `block` is the reader's field path in the config, for
        error messages.
        """
        title = "evaluation data"
        if name != "0":
            title = f"evaluation data {name!r}"
        found = self._open(reader, block=block, title=title, is_training=False)
        if not found:
            return
        data, summary = found
        self.evaluation.append(CheckedInput(name, data, summary))
        data_checks.check_objects_to_score(summary, title, self.findings)
        if self.detector:
            config = self.job.pipeline.config
            data_checks.check_detection_limits(summary, title, config, self.findings)

    def _open(
        self, reader: InputReader, *, block: str, title: str, is_training: bool
    ) -> tuple[ReaderRecords, Summary] | None:
        """Indexes and checks an input reader's TFRecords.

        Returns the records and their summary statistics, or None if an error was found.

        Args:
            reader: The input reader. Its mistyped paths are corrected in place.
            block: The reader's field path in the config, for locating errors.
            title: What messages call the data, such as "training data".
            is_training: Whether the records are for training.
        """
        pipeline = self.job.pipeline
        findings = self.findings
        label_map = self._read_label_map(reader, block)
        patterns = reader.tf_record_input_reader.input_path
        groups = []
        field_path = f"{block}.tf_record_input_reader.input_path"
        for index, pattern in enumerate(patterns):
            with findings.catching():
                corrected, group = resolve(
                    pattern, paths.expand, pipeline, findings, field=field_path
                )
                patterns[index] = corrected
                groups.append(group)
        if len(groups) < len(patterns):
            return None
        if not patterns:
            findings.error(
                pipeline.describe(field_path, "no path is set. Set it to a TFRecord file.")
            )
            return None
        ids_by_text = label_map.ids_by_text() if label_map else {}
        # A `num_classes` that is too low was already reported, and must not be blamed on records.
        max_class_id = max([self._num_classes, *ids_by_text.values()]) or None
        num_keypoints = 0
        if self.detector and reader.num_keypoints:
            num_keypoints = self.detector.num_keypoints
        mask_type = self._mask_type(reader, block, is_training)
        parser = ExampleParser(ids_by_text, max_class_id, mask_type, num_keypoints)
        with findings.catching(), pipeline.locating_errors(field_path):
            num_bytes = sum(files.size(path) for shards in groups for path in shards)
            counter = Counter(f"Indexing {title}", num_bytes)
            data = build_records(reader, groups, parser, counter.advance)
            if reader.label_map_path and label_map is None:
                return None  # Without the label map, every record would seem wrong.
            tile = 0
            if not is_training:
                tile = pipeline.config.eval_config.tile_size
            summary = check_records(data.source, title, findings, tile)
            findings.note(f"{title.capitalize()}: {summary.describe(self.class_names)}")
            return data, summary
        return None

    def _mask_type(self, reader: InputReader, block: str, is_training: bool) -> MaskType | None:
        """Checks an input reader's mask settings, and returns how its records encode masks.

        Returns None if no masks are to be read, as for a model that predicts no masks.
        """
        if self.detector is None:
            return None
        data_checks.check_masks(
            reader,
            self.job.pipeline,
            self.findings,
            block=block,
            has_masks=self.detector.has_masks,
            is_training=is_training,
        )
        if not self.detector.has_masks:
            return None
        return mask_type_of(reader)

    def _read_label_map(self, reader: InputReader, block: str) -> LabelMap | None:
        """Reads and checks a reader's label map, and returns it, or None if it is unreadable.

        If the reader has no `label_map_path`, the first label map of the other readers is returned.
        """
        pipeline = self.job.pipeline
        findings = self.findings
        if not reader.label_map_path:
            return self.label_map
        with findings.catching():
            field_path = f"{block}.label_map_path"
            path, _ = resolve(
                reader.label_map_path, paths.expand, pipeline, findings, field=field_path
            )
            reader.label_map_path = path
            if path not in self.label_maps:
                self.label_maps[path] = None  # If reading fails, the error is reported only once.
                label_map = read_label_map(path, findings)
                self.label_maps[path] = label_map
                labels.check_label_map(label_map, self._num_classes, pipeline, findings)
                labels.check_same_classes(self.label_map or label_map, label_map, findings)
        return self.label_maps.get(reader.label_map_path)
