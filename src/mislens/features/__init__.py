"""Feature computation: from protein substitutions to the columns that the models read."""
