name: embedding-workbench
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytorch-cpu>=2.13  # or pip would put the CUDA build over an older one
  - ipykernel>=7.4  # Binder's base has 7.0, under which no view updates
  - jupyterlab
  - ipywidgets
  - h5py
  - matplotlib-base
  - networkx
  - numba>=0.68  # older ones lose their compiled code in an image, whose layers round file times
  - numpy
  - pandas
  - pyarrow
  - scikit-learn
  - scipy
  - umap-learn>=0.5.12,<0.7
  - pip  # `pip install ".[all]"` then adds the workbench and its remaining dependencies
