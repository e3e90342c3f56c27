# Everything flopwise needs, without root:
#   conda env create -f environment.yml && conda activate flopwise && ./flopwise run
# For GPU cases, use the machine's CUDA toolkit, or add one that its driver supports:
#   conda install -c conda-forge cuda-toolkit
name: flopwise
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx>=12,<14
  - cmake>=3.25
  - ninja
  - pkg-config
  - openmpi>=4
  - fftw
  - fmt
  - nlohmann_json
  - cli11
  - libhwloc
  - libxml2-devel  # hwloc.pc requires it
  - benchmark>=1.7.1
  - gtest
  - gmock
  - python>=3.11
  - charset-normalizer>=3.3
  - fonttools>=4.40
  - jinja2>=3.1
  - matplotlib-base>=3.8
  - numpy>=1.26
  - nvidia-ml-py>=12
  - psutil>=5.9
  - rich>=13
  - scipy>=1.11
  - typer>=0.16
  - hypothesis>=6.100
  - pytest>=8
