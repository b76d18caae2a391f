"""Code that ships in a variant's sdist, and runs without wheelyard."""
