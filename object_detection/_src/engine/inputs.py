"""Opens a job's input readers: their label maps and records."""

from dataclasses import dataclass, field

from object_detection._src.base import files, paths
from object_detection._src.base.findings import Findings
from object_detection._src.base.machine import cores, host_bytes
from object_detection._src.base.progress import Counter
from object_detection._src.checks import data as data_checks
from object_detection._src.checks import labels
from object_detection._src.checks.records import Summary, check_records
from object_detection._src.config.job import Job
from object_detection._src.config.label_map import LabelMap, read_label_map
from object_detection._src.datasets.examples import ExampleParser, MaskType
from object_detection._src.engine.locations import resolve
from object_detection._src.pipeline.source_builder import ReaderRecords, build_records, mask_type_of
from object_detection.protos.input_reader_pb2 import InputReader

_MAX_CACHE_BYTES = 256 * 2**20
_BYTES_PER_DECODED_PIXEL = 40  # uint8, and three float32 copies at the height of augmentation.


def cache_bytes() -> int:
    """Returns how much memory the training data's decoded images may take."""
    return min(_MAX_CACHE_BYTES, host_bytes() // 32)


def decoding_workers(summary: Summary) -> int:
    """Returns how many images can be decoded at once within an eighth of the memory."""
    each = _BYTES_PER_DECODED_PIXEL * max(summary.most_pixels, 1)
    return max(1, min(cores(), host_bytes() // 8 // each))


@dataclass(frozen=True)
class CheckedInput:
    """One input reader's records, open and checked."""

    name: str  # "train", or an evaluation reader's name, or else its index.
    data: ReaderRecords
    summary: Summary


@dataclass
class JobInputs:
    """A job's data sets, which `open` fills in. It also mends mistyped paths in the config."""

    job: Job
    findings: Findings
    detector: data_checks.Capabilities | None  # None if the config's model has mistakes.
    label_maps: dict[str, LabelMap | None] = field(default_factory=dict)  # None if unreadable.
    training: CheckedInput | None = None
    evaluation: list[CheckedInput] = field(default_factory=list)

    @property
    def label_map(self) -> LabelMap | None:
        return next(filter(None, self.label_maps.values()), None)

    @property
    def class_names(self) -> dict[int, str]:
        config = self.job.pipeline.config
        if self.label_map is None:
            return {id_: str(id_) for id_ in range(1, self._num_classes + 1)}
        # Display names are shown unless the config says no in so many words.
        readers = [config.train_input_reader, *config.eval_input_reader]
        plain = any(
            reader.HasField("use_display_name") and not reader.use_display_name
            for reader in readers
        )
        return self.label_map.names(display=not plain)

    @property
    def _num_classes(self) -> int:
        model = self.job.pipeline.config.model
        return getattr(getattr(model, model.WhichOneof("model") or "ssd"), "num_classes", 0)

    def open(self) -> None:
        """Opens the readers that the job uses. One with a mistake is left out, and reported."""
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
        job, config = self.job, self.job.pipeline.config
        if job.trains or not job.eval_training_data_every:
            for index, reader in enumerate(config.eval_input_reader):
                self._add_evaluation(
                    reader, block=f"eval_input_reader[{index}]", name=reader.name or str(index)
                )
            if not config.eval_input_reader:
                tell = self.findings.warn if job.trains else self.findings.error
                tell(f"{job.pipeline.path} has no eval_input_reader, so nothing is evaluated.")
        if job.eval_training_data_every:
            reader = InputReader()
            reader.CopyFrom(config.train_input_reader)
            reader.sample_1_of_n_examples = job.eval_training_data_every
            self._add_evaluation(reader, block="train_input_reader", name="training_data")

    def _add_evaluation(self, reader: InputReader, *, block: str, name: str) -> None:
        title = "evaluation data" if name == "0" else f"evaluation data {name!r}"
        if not (found := self._open(reader, block=block, title=title, is_training=False)):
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
        pipeline, findings = self.job.pipeline, self.findings
        label_map = self._read_label_map(reader, block)
        patterns, groups = reader.tf_record_input_reader.input_path, []
        field_path = f"{block}.tf_record_input_reader.input_path"
        for index, pattern in enumerate(patterns):
            with findings.catching():
                mended, group = resolve(pattern, paths.expand, pipeline, findings, field=field_path)
                patterns[index] = mended
                groups.append(group)
        if len(groups) < len(patterns):
            return None
        if not patterns:
            findings.error(pipeline.describe(field_path, "it is not set. Name a TFRecord file."))
            return None
        # A class count that is too low has been named already, and would now be blamed on records.
        ids = label_map.ids_by_text() if label_map else {}
        highest = max([self._num_classes, *ids.values()]) or None
        keypoints = self.detector.num_keypoints if self.detector and reader.num_keypoints else 0
        parser = ExampleParser(ids, highest, self._mask_type(reader, block, is_training), keypoints)
        with findings.catching(), pipeline.locating_errors(field_path):
            counter = Counter(f"Indexing {title}", sum(files.size(p) for g in groups for p in g))
            data = build_records(reader, groups, parser, counter.advance)
            if reader.label_map_path and label_map is None:
                return None  # Without it, every record would seem wrong.
            tile = 0 if is_training else pipeline.config.eval_config.tile_size
            summary = check_records(data.source, title, findings, tile)
            findings.note(f"{title.capitalize()}: {summary.describe(self.class_names)}")
            return data, summary
        return None

    def _mask_type(self, reader: InputReader, block: str, is_training: bool) -> MaskType | None:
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
        return mask_type_of(reader) if self.detector.has_masks else None

    def _read_label_map(self, reader: InputReader, block: str) -> LabelMap | None:
        pipeline, findings = self.job.pipeline, self.findings
        if not reader.label_map_path:
            return self.label_map
        with findings.catching():
            field_path = f"{block}.label_map_path"
            path, _ = resolve(
                reader.label_map_path, paths.expand, pipeline, findings, field=field_path
            )
            reader.label_map_path = path
            if path not in self.label_maps:
                self.label_maps[path] = None
                self.label_maps[path] = label_map = read_label_map(path, findings)
                labels.check_label_map(label_map, self._num_classes, pipeline, findings)
                labels.check_same_classes(self.label_map or label_map, label_map, findings)
        return self.label_maps.get(reader.label_map_path)
