"""Results as text, Markdown, CI formats and HTML."""
