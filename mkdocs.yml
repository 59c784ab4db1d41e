site_name: b2m_torch
use_directory_urls: false # so that the pages open from a folder
hooks: [scripts/site_pages.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, b2m_torch, examples]

theme:
  name: material
  font: false # fonts would come from another site
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette: { primary: teal, accent: teal }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            filters: ["!^_", "!^(content|prepare_for|store|strategy_kernel)$"] # the package's own
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorials:
      - tutorial.md
      - tutorial-python.md
      - tutorial-pytorch.md
  - Projects:
      - page.md
      - labelling.md
      - teams.md
      - passages.md
      - claims.md
      - themes.md
      - analysis.md
      - publishing.md
      - llm.md
      - tuning.md
      - shipping.md
      - glossary.md
  - The library:
      - tagger.md
      - python.md
      - networks.md
      - pytorch.md
      - commands.md
      - studies.md
      - data.md
  - How it works:
      - default.md
      - model.md
      - methods.md
      - cs_bpca_gp.md
      - how-studies-work.md
      - how-projects-work.md
      - how-the-page-works.md
      - how-passages-work.md
      - how-claims-work.md
      - how-analysis-works.md
      - how-teachers-work.md
      - how-tuning-works.md
  - Measurements:
      - results.md
      - results-projects.md
      - results-models.md
      - speed.md
      - papers.md
  - Reference:
      - reference/python.md
      - reference/commands.md
      - reference/examples.md
  - Development:
      - CONTRIBUTING.md
      - layout.md
      - CHANGELOG.md
