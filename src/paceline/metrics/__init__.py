"""Records to figures. Pure: no files, environment or clock."""
