# scripts/site.sh gathers the pages and the references into build/site-pages, and then reads this.
site_name: Talweg
docs_dir: ../../build/site-pages
site_dir: ../../build/site
use_directory_urls: false
strict: true
theme:
  name: readthedocs
  highlightjs: false  # it would come from the network
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../../python]
          options:
            allow_inspection: false
            docstring_style: null
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
validation:
  anchors: warn
  unrecognized_links: warn
  omitted_files: warn
nav:
  - README.md
  - Start:
      - docs/networks.md
      - docs/getting-started.md
      - docs/constraints.md
      - docs/calibration.md
      - docs/installing.md
      - docs/choosing-a-method.md
      - docs/examples.md
  - Interfaces:
      - docs/optimizer.md
      - docs/c-and-fortran.md
      - docs/python.md
      - docs/coupling.md
      - docs/weights.md
  - Methods:
      - docs/solvers.md
      - docs/scaling-and-stopping.md
      - docs/lbfgs.md
      - docs/newton.md
      - docs/least-squares.md
      - docs/methods.md
      - docs/matrix-methods.md
      - docs/kfac.md
      - docs/sr.md
  - On a cluster:
      - docs/ranks.md
      - docs/layouts.md
      - docs/gathers.md
      - docs/random.md
      - docs/checkpoints.md
      - docs/gpus.md
  - Reference:
      - docs/options.md
      - C++: reference/cpp/namespacetalweg.html
      - C: reference/cpp/talweg_8h.html
      - Fortran: reference/fortran/annotated.html
      - Python: python-reference.md
      - docs/checkpoint-format.md
  - The project:
      - docs/performance.md
      - docs/architecture.md
      - CHANGELOG.md
      - CONTRIBUTING.md
      - SUPPORT.md
