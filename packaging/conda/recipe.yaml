# rattler-build build --recipe packaging/conda
package:
  name: rankscope
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  script: python -m pip install . --no-deps --no-build-isolation

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ stdlib("c") }}
    - rust >=1.90
  host:
    - python
    - pip
    - maturin >=1.9,<2
  run:
    - python
    - pyarrow-core >=14

tests:
  - script:
      - rankscope demo -o solver
      - python -c "import rankscope; assert rankscope.open('solver').table('findings').num_rows"

about:
  summary: What an MPI program did and why it was slow, without recompiling it
  license: MIT
  license_file: LICENSE
