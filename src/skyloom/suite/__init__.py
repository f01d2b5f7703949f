"""Settings, planning, the manifest, the report and the command line."""
