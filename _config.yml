title: Manifold Book
author: The Manifold Book authors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [_build, ".*", lib, manifold_book, tests, results]

execute:
  execute_notebooks: "off" # papermill executes; Sphinx only renders

parse:
  myst_enable_extensions: [colon_fence, dollarmath]

bibtex_bibfiles: [book/references.bib]

sphinx:
  config:
    # The whole list, to leave out sphinx_thebe, whose script is an error on every page.
    extensions:
      - jupyter_book
      - manifold_book.site.extension
      - myst_nb
      - sphinx.ext.autodoc
      - sphinx.ext.autosummary
      - sphinx.ext.napoleon
      - sphinx-mathjax-offline
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_proof
      - sphinx_togglebutton
      - sphinxcontrib.bibtex
    bibtex_reference_style: author_year
    default_role: literal
    autodoc_member_order: bysource
    autodoc_inherit_docstrings: false
    autodoc_typehints: none
    autodoc_default_options: # scikit-learn adds these to an estimator, with links to its own manual
      exclude-members: set_fit_request, set_score_request
    autosummary_generate: false
    add_module_names: false
    napoleon_use_ivar: true
    napoleon_use_rtype: false
    strip_signature_backslash: true # or `eigenvalues_` loses its last character
    myst_heading_anchors: 3
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [book.js]
    html_copy_source: false # the extension writes the files that readers download
    templates_path: [book/_templates]
    html_theme_options:
      navbar_persistent: [] # otherwise the sidebar button does nothing
      use_download_button: true
      home_page_in_toc: true
