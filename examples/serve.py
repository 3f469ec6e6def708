"""Serves a detector over HTTP, on LitServe.

pip install litserve python-multipart
python serve.py model.onnx 8000
curl -F image=@photo.jpg http://127.0.0.1:8000/predict
"""

import json
import sys

import litserve
from fastapi import HTTPException

import object_detection


class Detect(litserve.LitAPI):
    def setup(self, device):
        self.detector = object_detection.load(sys.argv[1])

    def decode_request(self, request):
        # Only an upload is taken. `predict` would read a text as a path on this machine.
        if not hasattr(upload := request.get("image"), "file"):
            raise HTTPException(400, "Upload the picture as the form's field `image`.")
        try:
            return object_detection.read_image(upload.file)
        except object_detection.UserError as error:
            raise HTTPException(400, str(error)) from None

    def predict(self, image):
        return json.loads(self.detector.predict(image).to_json())


if __name__ == "__main__":
    server = litserve.LitServer(Detect(), accelerator="cpu", max_payload_size=50 * 2**20)
    server.run(host="127.0.0.1", port=int(sys.argv[2]), generate_client_file=False)
