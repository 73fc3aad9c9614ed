title: What would the model have said?
author: The cpm-core authors
copyright: "2026"
# Give the repository's address to get Colab and Binder buttons: see book/reference/commands.md.
repository:
  url: ""
only_build_toc_files: true
exclude_patterns: [.venv, _build, "**.ipynb_checkpoints"]
execute:
  # papermill has already run the chapters when Sphinx reads them.
  execute_notebooks: "off"
  stderr_output: remove
bibtex_bibfiles: [book/references.bib, book/cmic.bib]
parse:
  myst_enable_extensions: [amsmath, dollarmath, colon_fence, deflist]
sphinx:
  recursive_update: true
  extra_extensions:
    - sphinx-mathjax-offline
    - sphinx_exercise
    - cpm_book.site.without_glue
    - cpm_book.site.theme
    - cpm_book.site.search
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
  config:
    bibtex_reference_style: author_year
    nb_merge_streams: true
    myst_heading_anchors: 3
    autodoc_typehints: none
    napoleon_attr_annotations: false
    autodoc_member_order: bysource
    html_static_path: [book/_static]
    html_css_files: [book.css, narrow.css, play.css, print.css]
    html_js_files: [narrow.js, unfold.js]
    html_theme_options:
      navbar_persistent: []
