"""`simulate`: far-field conditions from recordings."""
