"""A recipe's report and its result files.

- What it shows: `findings`, `tables` and `figures`, in which `scatter` plots can `zoom`.
- What the user asks for: `rows`.
- What it writes: `results`, whose tables are `spreadsheets`, into a `folder` that runs may share.
- What it keeps for later rows: `models`.
"""
