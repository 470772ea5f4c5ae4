"""Files to objects, each with its origin."""
