# A GPU workstation with RAPIDS, from the source folder:
#   conda env create -f environment-rapids.yml && conda activate gpu-ids && gpu-ids doctor
name: gpu-ids
channels:
  - rapidsai
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - cuda-version=13.*  # 12.* for a driver older than 580
  - cuml>=26.10
  - dask-cuda>=26.10
  - cupy>=14
  - numba-cuda>=0.30
  - cloudpickle>=3.0
  - filelock>=3.13
  - imbalanced-learn>=0.14.1
  - jinja2>=3.1
  - joblib>=1.4
  - lightgbm>=4.3
  - matplotlib-base>=3.9
  - numba>=0.64
  - numpy>=2.0
  - onnx>=1.17
  - pandas>=2.2.2
  - pooch>=1.8
  - psutil>=5.9
  - pyarrow>=19
  - requests>=2.31
  - rich>=13
  - scikit-learn>=1.8
  - scipy>=1.14
  - threadpoolctl>=3.5
  - typer>=0.16
  - hypothesis
  - pytest
  - pytest-benchmark
  - pytest-xdist
  - pyyaml
  - make
  - pip
  - pip:
      - --editable .
