# The environment of pyproject.toml, from conda-forge. In a clone:
#   conda env create --name skyloom --file envs/skyloom.yaml
#   conda run --name skyloom pip install ".[car,slurm]"
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - astropy-base>=7
  - camb>=1.6
  - h5py>=3.11
  - jinja2>=3.1
  - matplotlib-base>=3.9
  - numba>=0.61
  - numpy>=2
  - pillow>=10
  - pip
  - platformdirs>=4
  - psutil>=6
  - pydantic>=2.11
  - pydantic-core>=2.33
  - pygments>=2.15
  - python-isal>=1.7
  - pyyaml>=6
  - requests>=2.32.2
  - scipy>=1.14
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - urllib3>=2.2
  # conda-forge has no Snakemake, and its ducc0 is too old.
  - pip:
      - ducc0>=0.42
      - snakemake>=9.20,<10
      - snakemake-interface-logger-plugins>=2.1
