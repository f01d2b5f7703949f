"""Fields on the sphere. Knows no astrophysics.

Maps are RING-ordered HEALPix arrays of shape (rows, pixels) and harmonic coefficients have shape
(rows, modes), in healpy's order. One row is a scalar, two are a spin-2 field (Q, U or E, B; COSMO
convention) and three are a scalar followed by a spin-2 field. Angles are in radians.
"""
