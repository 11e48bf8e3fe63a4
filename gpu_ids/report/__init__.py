"""Present runs in the terminal, as HTML and for papers. Nothing here fits or judges a model."""
