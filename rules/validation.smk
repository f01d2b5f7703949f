# Check a model's map. A fault in one that skyloom realised stops the run before any map is made.
use rule job as check with:
    output:
        f"{RESULTS}/{{step}}",
        RECEIPT,
    wildcard_constraints:
        step=r"checks/.+",
    priority: 1


# Make one of the Galactic masks of the paper's section 5.
use rule job as validation_mask with:
    output:
        f"{WORK}/validation_mask/{{step}}/about.json",


# Measure one model, template or observed map as that section does.
use rule job as validate with:
    output:
        f"{WORK}/validate/{{step}}/about.json",


# Set the measurements beside the paper's.
use rule job as metrics with:
    output:
        f"{RESULTS}/{{step}}",
        RECEIPT,
    wildcard_constraints:
        step=r"metrics\.csv",
    localrule: True
