# Download a file into the shared cache, on the submitting host.
use rule job as fetch with:
    output:
        f"{WORK}/fetch/{{step}}/about.json",
    localrule: True


# Generate a file of the mock dataset, in the layout of the real one.
use rule job as mock with:
    output:
        f"{WORK}/mock/{{step}}/about.json",


# Read a map into the one convention. It goes first, so that a bad file stops the run early.
use rule job as ingest with:
    output:
        f"{WORK}/ingest/{{step}}/about.json",
    priority: 1
