# From the source folder: docker build -f docker/gpu.Dockerfile -t gpu-ids:gpu .
# The RAPIDS wheels bring the CUDA libraries; the NVIDIA Container Toolkit brings the driver.
FROM python:3.12-slim

# LightGBM's wheel uses the system's OpenMP.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

# 12 for a driver older than 580.
ARG CUDA=13
COPY pyproject.toml README.md LICENSE /opt/gpu-ids/
COPY gpu_ids /opt/gpu-ids/gpu_ids
RUN pip install --no-cache-dir "/opt/gpu-ids[cuda${CUDA},rapids${CUDA}]" \
    && pip uninstall --yes xgboost-cpu && pip install --no-cache-dir "xgboost==3.*" \
    && install -d -m 1777 /cache /data

# Any user id can run the image; compiled kernels are kept in /cache.
ENV NUMBA_CACHE_DIR=/cache/numba HOME=/cache NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
WORKDIR /data
ENTRYPOINT ["gpu-ids"]
CMD ["bench"]
