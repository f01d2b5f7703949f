"""The oracle for disc spectra. A script, since pymaster may live in another environment."""

import sys

import numpy as np
import pymaster as nmt

given = np.load(sys.argv[1])
maps, edges, lmax = given["maps"], given["edges"], int(given["lmax"])
bins = nmt.NmtBin.from_edges(edges[:-1], edges[1:])
coupled, decoupled = [], []
for mask in given["masks"]:
    for rows in (maps[:1], maps[1:]):
        field = nmt.NmtField(mask, rows, n_iter=0, lmax=lmax)
        coupled.append(nmt.compute_coupled_cell(field, field)[0] / np.mean(mask**2))
        decoupled.append(nmt.compute_full_master(field, field, bins)[0])
np.savez(sys.argv[2], coupled=coupled, decoupled=decoupled)
