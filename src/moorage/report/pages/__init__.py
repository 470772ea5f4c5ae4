"""One module for each result class, named after it, with `fill(page, result)`."""
