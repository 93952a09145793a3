site_name: acl-gen
site_dir: build/site
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: repository/
exclude_docs: "*.py"
hooks: [docs/repository_pages.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [build/links]
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
nav:
  - Home: index.md
  - tutorial.md
  - Guides:
      - guides/port-a-loop.md
      - guides/deploy-a-model.md
      - guides/stream.md
      - guides/find-a-wrong-layer.md
      - guides/make-it-faster.md
      - guides/measure-on-a-board.md
  - Reference:
      - dsl.md
      - stages.md
      - operators.md
      - command-line.md
      - checking.md
      - cpus.md
      - c-api.md
      - python-api.md
      - python-reference.md
      - models.md
      - model-formats.md
      - opencl.md
      - build-integration.md
      - glossary.md
  - Background:
      - speed.md
      - promises.md
      - compute-library.md
      - architecture.md
