# List every map, with its checksum and how far it can be trusted.
use rule job as manifest with:
    output:
        f"{RESULTS}/{{step}}",
        RECEIPT,
    wildcard_constraints:
        step=r"manifest\.csv",
    localrule: True


# Show the suite on one page.
use rule job as report with:
    output:
        f"{RESULTS}/{{step}}",
        RECEIPT,
    wildcard_constraints:
        step=r"report\.html",
    localrule: True
