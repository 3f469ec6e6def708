# `make docs` builds the manual into build/site. Paths in `nav` start at the repository's root:
# see docs/site/hooks.py.
site_name: object_detection
site_description: Train, evaluate and export object detectors with TensorFlow
site_dir: build/site
use_directory_urls: false  # So that the pages also open from disk.
strict: true
hooks: [docs/site/hooks.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, object_detection]

nav:
  - Overview: README.md
  - Get started:
      - From your photos to a phone: docs/tutorials/phone.md
      - Improving a model: docs/tutorials/improving.md
      - Coming from Ultralytics: docs/ultralytics.md
      - Coming from the TensorFlow Object Detection API: docs/tutorials/upstream.md
  - Train:
      - Train on labelled images: docs/data.md
      - Data sets in Python: docs/datasets.md
      - See your data and find its mistakes: docs/inspecting.md
      - Read your label format: docs/formats.md
      - Use a pretrained detector: docs/detectors.md
      - Learn masks, keypoints or small objects: docs/tasks.md
      - Follow a run with callbacks: docs/callbacks.md
      - Plug in your own code: docs/extending.md
      - Train from a config: docs/training.md
      - Train in the cloud: docs/cloud.md
  - Deploy:
      - Predict on files: docs/predicting.md
      - Predict and track on video: docs/video.md
      - Choose thresholds: docs/thresholds.md
      - Evaluate a model: docs/evaluating.md
      - Export a model: docs/exporting.md
      - Run an export: docs/runtimes.md
      - Use upstream's export scripts: docs/upstream_exports.md
  - Look up:
      - API reference: docs/api.md
      - Python reference: docs/python.md
      - Models: docs/models.md
      - Performance: docs/performance.md
      - Troubleshooting: docs/troubleshooting.md
      - Windows and macOS: docs/platforms.md
      - Differences from upstream: docs/differences.md
      - Changelog: CHANGELOG.md
  - Contribute:
      - Contributing: CONTRIBUTING.md
      - Architecture: docs/architecture.md
      - Adding to the package: docs/adding.md

# In strict mode, each of these warnings fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # The default fonts come from another host.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: { icon: material/weather-night, name: Switch to dark mode }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: { icon: material/weather-sunny, name: Switch to light mode }
extra_css: [docs/site/style.css]

# Only syntax that GitHub renders too.
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false  # Reads the source, and never imports TensorFlow.
            docstring_options: { returns_multiple_items: false, returns_named_value: false }
            docstring_section_style: list
            extensions: [docs/site/docstring_examples.py, docs/site/option_keywords.py]
            filters: ["!^_"]
            members_order: [__all__, source]
            separate_signature: true
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
