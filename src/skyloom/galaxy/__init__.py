"""The skies themselves: templates from surveys, the CMB, and a mock Galaxy."""
