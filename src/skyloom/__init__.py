"""From raw sky surveys to the foreground maps that each CMB experiment would see."""
