site_name: shardframe
site_description: TFRecord and NumPy files as Polars frames and Arrow batches, without TensorFlow
site_dir: target/site
use_directory_urls: false
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            filters: ["!^_"]
            show_if_no_docstring: true
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            members_order: source
            show_source: false
            separate_signature: true

nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - Guides:
      - guides/detection.md
      - guides/protobuf.md
      - guides/tfds.md
      - guides/embeddings.md
      - guides/changing.md
      - guides/training.md
      - guides/logs.md
      - guides/buckets.md
      - guides/large-jobs.md
      - guides/rust.md
  - Reference:
      - reference/python.md
      - reference/options.md
      - reference/cli.md
      - reference/files.md
      - reference/reading.md
      - reference/writing.md
      - reference/changing.md
      - reference/tfrecord.md
      - reference/protobuf.md
      - reference/numpy.md
      - reference/formats.md
      - reference/stores.md
      - reference/damage.md
  - benchmarks.md
  - architecture.md
