"""The tool: recipes that take a user's data to a result, their reports, and the book's build."""
