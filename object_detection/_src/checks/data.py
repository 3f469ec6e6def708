"""Checks a job's input readers: their paths, label maps and records."""

from dataclasses import dataclass, field
from typing import Protocol

from object_detection._src.base import files, paths
from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import Counter
from object_detection._src.checks import labels, memory
from object_detection._src.checks.job import CheckedData, Job
from object_detection._src.checks.locations import resolve
from object_detection._src.checks.records import Summary, check_records
from object_detection._src.config.label_map import LabelMap, read_label_map
from object_detection._src.datasets.examples import ExampleParser, MaskType
from object_detection._src.evaluation.evaluator_builder import COCO_MASKS
from object_detection._src.pipeline.source_builder import Data, build_data, mask_type_of
from object_detection.protos.input_reader_pb2 import InputReader

_COCO_MAX_DETECTIONS = 100


class Capabilities(Protocol):
    has_masks: bool
    max_detections: int


@dataclass
class DataChecks:
    job: Job
    findings: Findings
    detector: Capabilities | None  # None if the config's model has mistakes.
    label_maps: dict[str, LabelMap | None] = field(default_factory=dict)  # None if unreadable.
    training: CheckedData | None = None
    training_summary: Summary | None = None
    evaluation: list[CheckedData] = field(default_factory=list)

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

    def run(self) -> None:
        job, config = self.job, self.job.pipeline.config
        if job.trains and (
            found := self._check(
                config.train_input_reader, "train_input_reader", "training data", True
            )
        ):
            data, self.training_summary = found
            data.source.cache_bytes = memory.cache_bytes()
            self.training = CheckedData("train", data, self.training_summary)
            self._name_unseen_classes(self.training_summary)
            if crowds := self.training_summary.num_crowds:
                self.findings.warn(
                    f"Training boxes that are marked is_crowd ({crowds:,} found) are each learnt "
                    "as one object, as upstream does. To have them ignored, give them an "
                    "image/object/weight of 0."
                )
        if not job.evaluates:
            return
        if job.trains or not job.eval_training_data_every:
            for index, reader in enumerate(config.eval_input_reader):
                self._check_evaluation(
                    reader, f"eval_input_reader[{index}]", reader.name or str(index)
                )
            if not config.eval_input_reader:
                tell = self.findings.warn if job.trains else self.findings.error
                tell(f"{job.pipeline.path} has no eval_input_reader, so nothing is evaluated.")
        if job.eval_training_data_every:
            reader = InputReader()
            reader.CopyFrom(config.train_input_reader)
            reader.sample_1_of_n_examples = job.eval_training_data_every
            self._check_evaluation(reader, "train_input_reader", "training_data")

    def _check_evaluation(self, reader: InputReader, block: str, name: str) -> None:
        title = "evaluation data" if name == "0" else f"evaluation data {name!r}"
        if not (found := self._check(reader, block, title, False)):
            return
        data, summary = found
        self.evaluation.append(CheckedData(name, data, summary))
        limit = min(self.detector.max_detections, _COCO_MAX_DETECTIONS) if self.detector else None
        if limit and summary.most_objects > limit:
            self.findings.warn(
                f"An image of the {title} has {summary.most_objects:,} objects. All of them count, "
                f"but detections are cut off at {limit}. Raise max_total_detections and "
                "max_detections_per_class, and first_stage_max_proposals in Faster R-CNN or "
                "max_box_predictions in CenterNet; for pictures, max_num_boxes_to_visualize. "
                f"COCO's metrics take {_COCO_MAX_DETECTIONS} per class; PASCAL's take all."
            )

    def _check(
        self, reader: InputReader, block: str, title: str, is_training: bool
    ) -> tuple[Data, Summary] | None:
        pipeline, findings = self.job.pipeline, self.findings
        label_map = self._read_label_map(reader, block)
        patterns, groups = reader.tf_record_input_reader.input_path, []
        field_path = f"{block}.tf_record_input_reader.input_path"
        for index, pattern in enumerate(patterns):
            with findings.catching():
                mended, group = resolve(pattern, field_path, paths.expand, pipeline, findings)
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
        parser = ExampleParser(ids, highest, self._mask_type(reader, block, is_training))
        with findings.catching(), pipeline.blaming(field_path):
            counter = Counter(f"Indexing {title}", sum(files.size(p) for g in groups for p in g))
            data = build_data(reader, groups, parser, counter.advance)
            if reader.label_map_path and label_map is None:
                return None  # Without it, every record would seem wrong.
            summary = check_records(data.source, title, findings)
            findings.note(f"{title.capitalize()}: {summary.describe(self.class_names)}")
            return data, summary
        return None

    def _mask_type(self, reader: InputReader, block: str, is_training: bool) -> MaskType | None:
        pipeline, field_path = self.job.pipeline, f"{block}.load_instance_masks"
        scores_masks = not is_training and COCO_MASKS in pipeline.config.eval_config.metrics_set
        if self.detector is None:
            return None
        if self.detector.has_masks:
            if not reader.load_instance_masks and (is_training or scores_masks):
                problem = (
                    "it is off, but the model has masks. Set load_instance_masks: true and "
                    "mask_type: PNG_MASKS, or for boxes alone set number_of_stages: 2."
                )
                self.findings.error(pipeline.describe(field_path, problem))
            return mask_type_of(reader)
        if scores_masks:
            problem = f"{COCO_MASKS} needs a Mask R-CNN, and this model has no masks. Remove it."
            self.findings.error(pipeline.describe("eval_config.metrics_set", problem))
        if reader.load_instance_masks:
            problem = "this has no effect: the model has no masks. They need number_of_stages: 3."
            self.findings.warn(pipeline.describe(field_path, problem))
        return None

    def _read_label_map(self, reader: InputReader, block: str) -> LabelMap | None:
        pipeline, findings = self.job.pipeline, self.findings
        if not reader.label_map_path:
            return self.label_map
        with findings.catching():
            field_path = f"{block}.label_map_path"
            path, _ = resolve(reader.label_map_path, field_path, paths.expand, pipeline, findings)
            reader.label_map_path = path
            if path not in self.label_maps:
                self.label_maps[path] = None
                self.label_maps[path] = label_map = read_label_map(path, findings)
                labels.check_label_map(label_map, self._num_classes, pipeline, findings)
                labels.check_same_classes(self.label_map or label_map, label_map, findings)
        return self.label_maps.get(reader.label_map_path)

    def _name_unseen_classes(self, summary: Summary) -> None:
        if self.label_map and summary.num_read == summary.num_records:
            for id_, name in self.class_names.items():
                if not summary.boxes_by_class[id_]:
                    self.findings.warn(
                        "Classes have no training box, and cannot be learnt.", repr(name)
                    )
