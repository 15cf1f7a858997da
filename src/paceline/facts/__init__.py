"""What one kind of input adds to the two records. Readers, figures and the store all share these types."""
