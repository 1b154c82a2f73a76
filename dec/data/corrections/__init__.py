"""Labels for the target, from wherever a tool left them to one dataset in the run's folder."""
