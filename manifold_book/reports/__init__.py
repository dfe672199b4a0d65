"""A recipe's result, as a page and as files.

- What it shows: `text`, and `figures`, in which `scatter` plots zoom. Densities have `maps`.
- The one HTML file that holds them: `page`.
- What it writes: files in several `formats`, into a `folder` that runs may share.
"""
