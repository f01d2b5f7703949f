"""FITS, tables, downloads and provenance. Conventions are converted here, at the edge."""
