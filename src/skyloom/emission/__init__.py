"""Units, frequency laws and bandpasses. Frequencies are in GHz and brightness in uK_RJ."""
