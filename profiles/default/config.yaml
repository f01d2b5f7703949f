# Snakemake loads this profile by itself, on top of any other.

# Keys decide what is out of date, and the plan passes that on as a date.
rerun-triggers: mtime
# Outputs appear whole or not at all, so whatever a killed run left can be trusted.
ignore-incomplete: true
# skyloom takes its own lock, which dies with its process.
nolock: true
scheduler: greedy
