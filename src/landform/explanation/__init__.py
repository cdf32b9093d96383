"""Shows what a model looks at, and scores that."""
