name: tensor-course
channels:
  - conda-forge
  - nodefaults
dependencies:
  # With a newer Python, conda-forge resolves to an older torch.
  - python>=3.11,<3.14
  - pytorch>=2.9
  - charset-normalizer>=3.4
  - einops
  - filelock
  - fonttools
  - hypothesis
  - ipywidgets>=8.1
  - jinja2
  - jupyterlab>=4.6
  - jupytext
  - make
  - matplotlib-base
  - nbclient
  - nbformat
  - nbval>=0.11
  - networkx
  - numpy
  - openpyxl
  - pillow
  - pip
  - psutil
  - pypdf
  - pytest
  - pytest-xdist
  - rich
  - typer
  - pip:
      - moodle-xml-parser
      - py-landlock<0.2; sys_platform == 'linux'
      - pyseccomp; sys_platform == 'linux'
      - qti2latex
      - text2qti>=0.8,<0.9
      - typst>=0.15,<0.16
variables:
  # Tells make to use this environment, and to build no .venv.
  TENSOR_COURSE_ENV: "1"
