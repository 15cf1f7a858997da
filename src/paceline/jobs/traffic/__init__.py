"""Recording live traffic, and reporting on it."""
