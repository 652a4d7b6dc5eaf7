"""Model inference in numpy: from features to scores and their exact contributions by reason."""
