# A trainer for any container platform. Arguments go to model_main.
#
#   docker build -t trainer .                                  # CPU
#   docker build -t trainer --build-arg EXTRAS=cloud,gpu .     # NVIDIA GPU
FROM python:3.12-slim

ARG EXTRAS=cloud
COPY . /source
RUN pip install --no-cache-dir "/source[${EXTRAS}]"

# pip brings CUDA's libraries. The driver is the host's: NVIDIA's container runtime adds it by the
# first two variables, and Google Cloud mounts it at /usr/local/nvidia.
ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PATH=/usr/local/nvidia/bin:$PATH \
    PYTHONUNBUFFERED=1

WORKDIR /work
ENTRYPOINT ["python", "-m", "object_detection.model_main"]
