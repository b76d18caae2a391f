"""Files that a build runs, with the Python that it is for."""
