"""A look at a source before it is imported. It writes nothing, and its cost is bounded."""
