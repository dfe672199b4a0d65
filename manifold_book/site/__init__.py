"""The book as a site: execute its notebooks, collect their claims, and render the pages."""
