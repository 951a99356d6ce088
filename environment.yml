name: embedding-workbench
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytorch-cpu
  - jupyterlab>=4
  - ipywidgets>=8
  - h5py
  - matplotlib-base
  - numba
  - numpy>=2
  - pandas
  - pyarrow
  - scikit-learn
  - scipy
  - umap-learn
  - pip  # `pip install ".[all]"` then adds the workbench and its remaining, pure-Python dependencies
