# What every rule inherits. The wildcard names a step of the suite's plan, which knows the step's
# inputs and cost; the command is scripts/RULE.py with the file that holds the step's settings.


wildcard_constraints:
    step="[^/]+",


rule job:
    input:
        jobs.inputs,
    output:
        f"{WORK}/job/{{step}}/about.json",
    log:
        f"{jobs.logs}/{{step}}.log",
    benchmark:
        f"{jobs.logs}/{{step}}.tsv"
    conda:
        "../envs/skyloom.yaml"
    threads: jobs.threads
    resources:
        mem_mb=jobs.memory,
        runtime=jobs.runtime,
    params:
        command=jobs.command,
    shell:
        "DUCC0_NUM_THREADS={threads} exec {params.command:q} {threads}"
