"""`device`, `batch_size` and `mixed_precision` take effect on an exported file, or say so."""

import numpy as np
import onnx
import onnxruntime
import pytest

import object_detection
from object_detection import UserError
from object_detection._src.data import shapes
from object_detection._src.data.images.codec import decode_image
from object_detection._src.inference.onnx_sessions import Session

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
SCENES = [
    decode_image(shapes.draw_shapes("", np.random.default_rng(seed)).encoded)[4 * seed :]
    for seed in range(5)
]


@pytest.fixture
def batch_sizes(monkeypatch):
    """The number of images in each call of ONNX Runtime."""
    sizes = []
    run = Session.__call__

    def recorded(session, images):
        sizes.append(len(images))
        return run(session, images)

    monkeypatch.setattr(Session, "__call__", recorded)
    return sizes


@pytest.fixture
def cuda(monkeypatch):
    """Makes ONNX Runtime pose as its GPU build. Returns a function that takes whether CUDA works.

    That function returns the list of the providers that each session was asked for.
    """

    def install(*, works):
        requests = []

        class Posing(onnxruntime.InferenceSession):
            def __init__(self, model, options, providers, **more):
                requests.append(providers)
                super().__init__(model, options, providers=[CPU], **more)

            def get_providers(self):
                return [name for name, _ in requests[-1]] if works else [CPU]

        monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
        monkeypatch.setattr(onnxruntime, "InferenceSession", Posing)
        return requests

    return install


def test_a_batch_gives_each_image_its_own_detections(demo_file, request):
    path = demo_file("batched.onnx")
    onnx.checker.check_model(path, full_check=True)
    expected = object_detection.load(demo_file("float32.onnx")).predict(SCENES)
    batch_sizes = request.getfixturevalue("batch_sizes")
    batched = object_detection.load(path, batch_size=3).predict(SCENES)
    assert batch_sizes == [3, 2]
    for found, alone in zip(batched, expected, strict=True):
        assert found.names == alone.names != []
        np.testing.assert_allclose(found.boxes, alone.boxes, atol=1e-5)
        np.testing.assert_allclose(found.scores, alone.scores, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "option", "advice"),
    [
        ("float32.onnx", {"batch_size": 4}, "dynamic_batch"),
        ("float32.onnx", {"mixed_precision": True}, "quantize"),
        ("float32.tflite", {"batch_size": 4}, "one image"),
        ("float32.tflite", {"mixed_precision": False}, "quantize"),
    ],
)
def test_a_setting_without_effect_says_so(name, option, advice, demo_file, capsys):
    path = demo_file(name)
    capsys.readouterr()
    assert len(object_detection.load(path, **option).predict(SCENES)) == len(SCENES)
    printed = "".join(capsys.readouterr())
    assert f"`{next(iter(option))}=` has no effect" in printed
    assert advice in printed


@pytest.mark.parametrize(
    ("name", "device", "words"),
    [
        ("float32.onnx", "gpu", "onnxruntime-gpu"),
        ("float32.onnx", "tensort", "tensorrt"),
        ("float32.onnx", "cpu:1", "cpu:1"),
        ("float32.tflite", "gpu", "only on the CPU"),
    ],
)
def test_a_missing_device_is_refused(name, device, words, demo_file, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CPU])
    with pytest.raises(UserError, match=words):
        object_detection.load(demo_file(name), device=device)


@pytest.mark.parametrize(
    ("device", "provider", "sizes"),
    [
        (None, (CUDA, {}), [5]),
        ("cuda:1", (CUDA, {"device_id": "1"}), [5]),
        ("cpu", (CPU, {}), [1] * 5),
    ],
)
def test_the_device_chooses_the_provider_and_the_batch_size(
    device, provider, sizes, demo_file, cuda, request
):
    path = demo_file("batched.onnx")
    requests = cuda(works=True)
    batch_sizes = request.getfixturevalue("batch_sizes")
    object_detection.load(path, device=device).predict(SCENES)
    assert [providers[0] for providers in requests] == [provider]
    assert batch_sizes == sizes


def test_a_gpu_that_does_not_start_is_never_passed_over_in_silence(demo_file, cuda, capsys):
    path = demo_file("float32.onnx")
    cuda(works=False)
    with pytest.raises(UserError, match=f"{CUDA} did not start"):
        object_detection.load(path, device="gpu")
    assert len(object_detection.load(path).predict(SCENES[0]))
    assert "runs on the CPU" in "".join(capsys.readouterr())
