"""Pictures that explain a model or a decision."""
