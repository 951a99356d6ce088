"""Import DNA sequences, and train and interpret networks on them."""
