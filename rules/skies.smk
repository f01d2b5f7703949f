# Draw one field, from its recipe, at one seed and Nside.
use rule job as realise with:
    output:
        f"{WORK}/realise/{{step}}/about.json",


# Mask and smooth one of Planck's CO lines.
use rule job as co_template with:
    output:
        f"{WORK}/co_template/{{step}}/about.json",


# Give an intensity map a polarisation fraction and angle.
use rule job as polarise with:
    output:
        f"{WORK}/polarise/{{step}}/about.json",


# Compute the CMB's spectra with CAMB.
use rule job as cmb_spectra with:
    output:
        f"{WORK}/cmb_spectra/{{step}}/about.json",


# Draw a Gaussian CMB, or lay out the solar dipole.
use rule job as draw_cmb with:
    output:
        f"{WORK}/draw_cmb/{{step}}/about.json",
