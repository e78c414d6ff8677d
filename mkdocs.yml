# `make docs` builds the manual into site/. Neither the build nor the pages need a network.
site_name: hardmax
use_directory_urls: false  # so that a page has the same relative links as on GitHub, and opens from the disk
exclude_docs: tools/
hooks: [docs/tools/hooks.py]
watch: [README.md, CONTRIBUTING.md, pipeline]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
extra:
  generator: false
extra_css: [style.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # GitHub's anchors

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_", "!^extra_repr$"]
            members_order: source
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true

nav:
  - Home: index.md
  - Tutorials:
      - Test the theorem: tutorial-theorem.md
      - From a table to a shipped model: tutorial-model.md
      - A study on a cluster: tutorial-cluster.md
  - Guides:
      - Data files: files.md
      - Texts: text.md
      - Models: models.md
      - Explaining a model: explain.md
      - From Python: python.md
      - Studies: studies.md
      - The search: search.md
      - The report: report.md
      - Planning a study: power.md
      - MLflow: mlflow.md
      - Clusters: cluster.md
      - Deployment: deployment.md
      - GPUs: gpu.md
      - A learner of your own: learners.md
      - Upgrading: upgrading.md
  - Reference:
      - Glossary: glossary.md
      - Commands: commands.md
      - Config keys: config.md
      - Python API: api.md
      - Synthetic tasks: tasks.md
      - File formats: formats.md
  - Background:
      - Results: results.md
      - Benchmarks: benchmarks.md
      - The encoder: encoder.md
      - The theorem: theory.md
      - Method: method.md
      - The grow learner: grow.md
      - Pooled terms: pooling.md
      - The gradient learner: gradient.md
      - Variants of the encoder: variants.md
      - The proof as code: proof.md
      - The engine: engine.md
  - Developing:
      - Contributing: CONTRIBUTING.md
      - Development: development.md
