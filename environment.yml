name: tensor-course
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pytorch=2.13
  - anywidget>=0.11
  - hypothesis
  - ipywidgets>=8.1
  - jinja2
  - jupyterlab>=4
  - jupytext
  - make
  - matplotlib-base
  - nbclient
  - nbformat
  - nbval>=0.11
  - numpy
  - pillow
  - pip
  - pytest
  - pytest-xdist
variables:
  # Tells make to use this environment, and to build no .venv.
  TENSOR_COURSE_ENV: "1"
