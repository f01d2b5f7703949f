# Forecasts of r. The rules of studies.smk measure the spectra of each sky's foregrounds.


# Work out the noise and the number of modes of each channel of a design.
use rule job as forecast_survey with:
    input:
        jobs.needs("survey", "channels"),
    output:
        **jobs.makes("forecast_survey"),


# Find the Fisher error of r and its bias, for one design on one sky.
use rule job as forecast_fit with:
    input:
        jobs.needs(
            "settings",
            noise=rules.forecast_survey.output.noise,
            modes=rules.forecast_survey.output.modes,
            fsky=rules.forecast_survey.output.fsky,
            measured=rules.foreground_bandpowers.output.bandpowers,
        ),
    output:
        **jobs.makes("forecast_fit"),


# Fit r to each seed that the study `spectra` has measured.
use rule job as forecast_seeds with:
    input:
        jobs.needs("settings", "estimator", "errors", "summary", "seeds"),
    output:
        **jobs.makes("forecast_seeds"),


# Make the tables and the report's figures.
use rule job as forecast_section with:
    input:
        jobs.needs("cases", "channels", "seeds"),
    output:
        **jobs.makes("forecast_section"),
