"""Trains an SSD on BCCD with quantization-aware training, and evaluates two 8-bit exports."""

import argparse
from pathlib import Path

from google.protobuf import text_format

import object_detection
from object_detection._src.cli import export_scripts, verbs
from object_detection._src.evaluation.coco_evaluation import MAP
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="BCCD's folder")
    parser.add_argument("--out", type=Path, default="runs/quantization")
    given = parser.parse_args()
    out = given.out
    run = given.out / "run"
    config_path = given.out / "quantized.config"
    splits = "--train_split=trainval", "--eval_split=test"
    _succeed(verbs.main(["prepare", given.data, f"--out={out / 'data'}", *splits]))
    prepared, config = (
        text_format.Parse(path.read_text(), TrainEvalPipelineConfig())
        for path in (out / "data" / "pipeline.config", Path(__file__).with_suffix(".config"))
    )
    config.model.ssd.num_classes = prepared.model.anchor_free.num_classes
    config.train_input_reader.CopyFrom(prepared.train_input_reader)
    config.eval_input_reader.extend(prepared.eval_input_reader)
    config_path.write_text(text_format.MessageToString(config))
    trained = object_detection.fit(config_path, run, seed=0)

    from tools.conversion import convolution_types, usual_uint8_conversion

    flags = f"--pipeline_config_path={config_path}", f"--trained_checkpoint_prefix={run / 'best'}"
    options = f"--output_directory={out / 'graph'}", "--max_detections=100", "--use_regular_nms"
    _succeed(export_scripts.export_tflite_ssd_graph([*flags, *options]))
    size = config.model.ssd.image_resizer.fixed_shape_resizer
    usual = out / "usual.tflite"
    graph = str(out / "graph" / "tflite_graph.pb")
    usual.write_bytes(usual_uint8_conversion(graph, (size.height, size.width)))
    rows = [f"The checkpoint: mAP {trained.evaluate()[MAP]:.4f}"]
    for path in (usual, Path(trained.export("tflite", out / "own.tflite", "uint8"))):
        score = object_detection.load(path).evaluate(config_path)[MAP]
        about = f"{path.stat().st_size / 1e6:.2f} MB, convolutions in {convolution_types(path)}"
        rows.append(f"{path.name}: mAP {score:.4f}, {about}")
    print("\n".join(rows))


def _succeed(status: int) -> None:
    if status:
        raise SystemExit(status)


if __name__ == "__main__":
    main()
