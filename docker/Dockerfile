# From the repository's root:
#   docker build --file docker/Dockerfile --target cpu --tag hardmax:cpu .
#   docker build --file docker/Dockerfile --target cuda --tag hardmax:cuda .

# The images hold compiled kernels. They are for a class of CPU, or they would serve only the builder's own model.
FROM python:3.11-slim AS amd64
ARG CPU=x86-64-v3
ENV NUMBA_CPU_NAME=$CPU NUMBA_CPU_FEATURES=""

FROM python:3.11-slim AS arm64
ARG CPU=generic
ENV NUMBA_CPU_NAME=$CPU NUMBA_CPU_FEATURES=""


FROM $TARGETARCH AS base
# Health checks use wget, here and in KubeRay.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*
# uv, unlike pip, installs a project's dependencies without its code, and knows where PyTorch's other builds are.
RUN pip install --no-cache-dir uv==0.13.15
ENV UV_SYSTEM_PYTHON=1 UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1

# Even with statistics off, Ray's head asks cloud metadata addresses who hosts it, unless this file is in HOME.
RUN useradd --uid 1000 --create-home hardmax \
    && echo '{}' >/home/hardmax/ray_bootstrap_config.yaml \
    && install --directory --owner hardmax --group hardmax /data
ENV HOME=/home/hardmax \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled: \
    RAY_AUTH_MODE=token \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    NUMBA_CACHE_DIR=/home/hardmax/.cache \
    HARDMAX_HOME=/data

WORKDIR /source
COPY pyproject.toml constraints.txt ./
# A CUDA build of PyTorch demands a Triton of its own choice.
RUN sed -i '/^triton==/d' constraints.txt


FROM base AS wheel
COPY . .
RUN uv build --wheel --out-dir /wheel


FROM base AS cuda
# Triton compiles a C launcher when a kernel first runs.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists/*
# PyTorch's default build brings the CUDA libraries. An older driver needs another build, such as cu126.
ARG TORCH_BACKEND=""
RUN uv pip install -r pyproject.toml --extra onnx --extra postgres --extra s3 --extra text -c constraints.txt ${TORCH_BACKEND:+--torch-backend=$TORCH_BACKEND}
RUN --mount=from=wheel,source=/wheel,target=/wheel uv pip install --no-deps /wheel/*.whl
# Some Kubernetes services mount the driver in this folder without telling the loader.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 1000:1000
WORKDIR /data
RUN --mount=from=wheel,source=/source/docker,target=/docker python /docker/compile_kernels.py
CMD ["hardmax", "--help"]


FROM base AS cpu
ARG TORCH_BACKEND=cpu
RUN uv pip install -r pyproject.toml --extra onnx --extra postgres --extra s3 --extra text -c constraints.txt ${TORCH_BACKEND:+--torch-backend=$TORCH_BACKEND}
RUN --mount=from=wheel,source=/wheel,target=/wheel uv pip install --no-deps /wheel/*.whl
USER 1000:1000
WORKDIR /data
RUN --mount=from=wheel,source=/source/docker,target=/docker python /docker/compile_kernels.py
CMD ["hardmax", "--help"]
