# The manual as a site: `mkdocs serve`, or `make docs`. The navigation is that of docs/index.md.
site_name: DEC
site_dir: build/site
use_directory_urls: false
strict: true
hooks: [tools/docs_site.py]
theme:
  name: mkdocs
  color_mode: auto
  highlightjs: false  # it would come from another server
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
